/* permutation: a keyed shuffle of [0, size) whose value at any position is computed, not stored.
 * The struct owns no memory and never changes after permutation_init, so any thread may read it.
 *
 * It is a Feistel network. A value is split into a low half of low_bits bits and a high half below
 * high_size, and each round adds a keyed hash of one half to the other. A round can be undone, so
 * the network permutes the rectangle of 2^low_bits by high_size values. A result of size or more is
 * passed through again until it is in range (cycle walking), which is rare because the rectangle
 * only just covers size.
 *
 * A network with narrow halves is biased, so sizes up to PERMUTATION_TINY store a Fisher-Yates
 * shuffle instead, which is exactly uniform. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* The largest size. Each half then has 31 bits, so the sum in a round cannot overflow. */
#define PERMUTATION_LIMIT (UINT64_C(1) << 62)

/* The multipliers of a round's hash. */
#define PERMUTATION_MIX_1 UINT32_C(0x7FEB352D)
#define PERMUTATION_MIX_2 UINT32_C(0x846CA68B)

enum { PERMUTATION_TINY = 64, PERMUTATION_MAX_ROUNDS = 12 };

struct permutation {
    uint64_t size;
    uint32_t low_bits, high_size, rounds; /* of the network; 0 for a tiny size */
    union {
        uint32_t round_keys[PERMUTATION_MAX_ROUNDS]; /* for a size above PERMUTATION_TINY */
        uint8_t tiny_values[PERMUTATION_TINY];       /* otherwise: the value at each position */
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

/* The rest is the network itself, which the kernels share. */

/* What a round adds to the other half: a hash of this half, scaled to [0, size). */
static inline uint32_t permutation_round(uint32_t half, uint32_t key, uint32_t size) {
    uint32_t hash = (half ^ key) * PERMUTATION_MIX_1;
    hash = (hash ^ hash >> 15) * PERMUTATION_MIX_2;
    return (uint32_t)((uint64_t)hash * size >> 32);
}

/* One pass through the network, two rounds at a time. The result may be size or more. */
static inline uint64_t permutation_pass(const struct permutation *p, uint64_t value) {
    uint32_t low_size = UINT32_C(1) << p->low_bits;
    uint32_t low = value & (low_size - 1);
    uint32_t high = (uint32_t)(value >> p->low_bits);
    for (uint32_t round = 0; round < p->rounds; round += 2) {
        high += permutation_round(low, p->round_keys[round], p->high_size);
        high -= high >= p->high_size ? p->high_size : 0;
        low = (low + permutation_round(high, p->round_keys[round + 1], low_size)) & (low_size - 1);
    }
    return (uint64_t)high << p->low_bits | low;
}

/* Passes a value through the network, at least once, until it is below size. */
static inline uint64_t permutation_walk(const struct permutation *p, uint64_t value) {
    do {
        value = permutation_pass(p, value);
    } while (value >= p->size);
    return value;
}
