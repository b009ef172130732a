/* order: which sample each row of one batch holds. The rows are consecutive positions in a range of
 * samples, which is the whole epoch or one rank's part of it, and which may be shuffled. */
#pragma once
#include "sample/shuffle.h"

struct order {
    const struct shuffle *shuffle; /* of the range; borrowed; NULL for ascending order */
    uint64_t base;                 /* the first sample of the range */
    uint64_t first;                /* the position of the batch's row 0 within the range */
    uint64_t rows;                 /* how many of the batch's rows are not padding */
};

/* Writes the samples of the rows [row, row + count). */
static inline void order_samples(const struct order *order, uint64_t row, size_t count,
                                 uint64_t *samples) {
    uint64_t base = order->base; /* stores to samples cannot alias a copy */
    uint64_t first = order->first + row;
    if (order->shuffle) {
        shuffle_range(order->shuffle, first, count, samples);
    } else {
        for (size_t i = 0; i < count; i++) samples[i] = first + i;
    }
    if (base == 0) return;
    for (size_t i = 0; i < count; i++) samples[i] += base;
}
