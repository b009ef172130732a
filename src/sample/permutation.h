/* permutation: a keyed shuffle of [0, size) whose value at any position is computed, not stored.
 * The struct owns no memory and never changes after permutation_init, so any thread may read it.
 *
 * It is a Feistel network. One with narrow halves is biased, so sizes up to PERMUTATION_TINY store
 * a Fisher-Yates shuffle instead, which is exactly uniform. */
#pragma once
#include <stddef.h>

#include "sample/feistel.h"

/* The largest size. Each half then has 31 bits, so the sum in a round cannot overflow. */
#define PERMUTATION_LIMIT (UINT64_C(1) << 62)

enum { PERMUTATION_TINY = 64 };

struct permutation {
    uint64_t size;
    union {
        struct feistel network;                /* for a size above PERMUTATION_TINY */
        uint8_t tiny_values[PERMUTATION_TINY]; /* otherwise: the value at each position */
    };
};

/* size is from 0 to PERMUTATION_LIMIT. This is cheap enough to do for every block of samples. */
void permutation_init(struct permutation *permutation, uint64_t key, uint64_t size);

/* Writes the values at the positions [first, first + count), which must all be below size. */
void permutation_range(const struct permutation *permutation, uint64_t first, size_t count,
                       uint64_t *values);

/* Replaces each of count positions by its value. Slower than permutation_range: it has no vectors.
 */
void permutation_apply(const struct permutation *permutation, size_t count, uint64_t *positions);
