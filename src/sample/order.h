/* order: which samples the rows of one batch hold. */
#pragma once
#include "sample/permutation.h"

struct order {
    const struct permutation *shuffle; /* NULL to take the samples as they come */
    uint64_t base;                     /* the first sample of the range that is shuffled */
    uint64_t first;                    /* the position of the batch's row 0 in that range */
    uint64_t rows;                     /* that are not padding */
};

/* The samples of rows [row, row + count), with count at most SAMPLE_BLOCK. */
static inline void order_samples(const struct order *order, uint64_t row, size_t count,
                                 uint64_t *samples) {
    uint64_t base = order->base, first = order->first + row;
    if (order->shuffle)
        permutation_range(order->shuffle, first, count, samples);
    else
        for (size_t i = 0; i < count; i++) samples[i] = first + i;
    for (size_t i = 0; base && i < count; i++) samples[i] += base;
}
