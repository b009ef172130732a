#include "sample/permutation.h"

#include "sample/draw.h"
#include "sample/kernels.h"

void permutation_init(struct permutation *p, uint64_t key, uint64_t size) {
    *p = (struct permutation){.size = size};
    if (size <= PERMUTATION_TINY) {
        for (uint32_t i = 0; i < size; i++) {
            uint32_t other = draw_below(key, i, i + 1);
            p->tiny[i] = p->tiny[other];
            p->tiny[other] = (uint8_t)i;
        }
        return;
    }
    p->low_bits = (uint32_t)(64 - __builtin_clzll(size - 1)) / 2;
    p->high_size = (uint32_t)((size - 1) >> p->low_bits) + 1;
    /* Two rounds divide what is left of any pattern by the size of a half. */
    p->rounds = size < 4096 ? PERMUTATION_MAX_ROUNDS : 8;
    for (uint32_t i = 0; i < p->rounds; i++) p->keys[i] = (uint32_t)(draw_word(key, i) >> 32);
}

void permutation_range(const struct permutation *p, uint64_t first, size_t count,
                       uint64_t *values) {
    if (p->size <= PERMUTATION_TINY) {
        for (size_t i = 0; i < count; i++) values[i] = p->tiny[first + i];
        return;
    }
    kernels->permute(p, first, count, values);
}

void permutation_apply(const struct permutation *p, size_t count, uint64_t *positions) {
    bool tiny = p->size <= PERMUTATION_TINY;
    for (size_t i = 0; i < count; i++)
        positions[i] = tiny ? p->tiny[positions[i]] : permutation_walk(p, positions[i]);
}
