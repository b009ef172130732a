/* permutation: a keyed shuffle of [0, size) that is computed at any position and never stored.
 *
 * It is a Feistel network over a rectangle of 2^low_bits by high_size that only just covers size,
 * so the cycle walk that brings a value back into range is rare. A network needs wide halves to be
 * even, so the smallest sizes get a Fisher-Yates shuffle, which is exactly uniform. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define PERMUTATION_LIMIT (UINT64_C(1) << 62)
#define PERMUTATION_MIX_1 UINT32_C(0x7FEB352D)
#define PERMUTATION_MIX_2 UINT32_C(0x846CA68B)

enum { PERMUTATION_TINY = 64, PERMUTATION_MAX_ROUNDS = 12 };

struct permutation {
    uint64_t size;
    uint32_t low_bits, high_size, rounds;
    union {
        uint32_t keys[PERMUTATION_MAX_ROUNDS];
        uint8_t tiny[PERMUTATION_TINY];
    };
};

void permutation_init(struct permutation *permutation, uint64_t key, uint64_t size);

/* Writes the values at positions [first, first + count), with count at most SAMPLE_BLOCK. */
void permutation_range(const struct permutation *permutation, uint64_t first, size_t count,
                       uint64_t *values);

/* Replaces each of up to SAMPLE_BLOCK positions by its value. */
void permutation_apply(const struct permutation *permutation, size_t count, uint64_t *positions);

/* A round's offset, below size. */
static inline uint32_t permutation_round(uint32_t half, uint32_t key, uint32_t size) {
    uint32_t hash = (half ^ key) * PERMUTATION_MIX_1;
    hash = (hash ^ hash >> 15) * PERMUTATION_MIX_2;
    return (uint32_t)((uint64_t)hash * size >> 32);
}

/* One pass through the network. The result may be past size. */
static inline uint64_t permutation_pass(const struct permutation *p, uint64_t value) {
    uint32_t low_size = UINT32_C(1) << p->low_bits;
    uint32_t low = value & (low_size - 1), high = (uint32_t)(value >> p->low_bits);
    for (uint32_t round = 0; round < p->rounds; round += 2) {
        high += permutation_round(low, p->keys[round], p->high_size);
        high -= high >= p->high_size ? p->high_size : 0;
        low = (low + permutation_round(high, p->keys[round + 1], low_size)) & (low_size - 1);
    }
    return (uint64_t)high << p->low_bits | low;
}

/* Passes a value through the network until it is below size. */
static inline uint64_t permutation_walk(const struct permutation *p, uint64_t value) {
    do value = permutation_pass(p, value);
    while (value >= p->size);
    return value;
}
