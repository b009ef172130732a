/* feistel: the keyed network behind a permutation of [0, size), which the kernels share.
 *
 * A value is split into a low half of low_bits bits and a high half below high_size, and each round
 * adds a keyed hash of one half to the other. A round can be undone, so the network permutes the
 * rectangle of 2^low_bits by high_size values. A result of size or more is passed through again
 * until it is in range (cycle walking), which is rare because the rectangle only just covers size.
 */
#pragma once
#include <stdint.h>

/* The multipliers of a round's hash. */
#define FEISTEL_MIX_1 UINT32_C(0x7FEB352D)
#define FEISTEL_MIX_2 UINT32_C(0x846CA68B)

enum { FEISTEL_MAX_ROUNDS = 12 };

struct feistel {
    uint64_t size;
    uint32_t low_bits;
    uint32_t high_size;
    uint32_t rounds; /* an even number */
    uint32_t round_keys[FEISTEL_MAX_ROUNDS];
};

/* What a round adds to the other half: a hash of this half, scaled to [0, size). */
static inline uint32_t feistel_round(uint32_t half, uint32_t key, uint32_t size) {
    uint32_t hash = (half ^ key) * FEISTEL_MIX_1;
    hash = (hash ^ hash >> 15) * FEISTEL_MIX_2;
    return (uint32_t)((uint64_t)hash * size >> 32);
}

/* One pass through the network, two rounds at a time. The result may be size or more. */
static inline uint64_t feistel_pass(const struct feistel *network, uint64_t value) {
    uint32_t low_size = UINT32_C(1) << network->low_bits;
    uint32_t low = value & (low_size - 1);
    uint32_t high = (uint32_t)(value >> network->low_bits);
    for (uint32_t round = 0; round < network->rounds; round += 2) {
        high += feistel_round(low, network->round_keys[round], network->high_size);
        high -= high >= network->high_size ? network->high_size : 0;
        low =
            (low + feistel_round(high, network->round_keys[round + 1], low_size)) & (low_size - 1);
    }
    return (uint64_t)high << network->low_bits | low;
}

/* Passes a value through the network, at least once, until it is below size. */
static inline uint64_t feistel_walk(const struct feistel *network, uint64_t value) {
    do {
        value = feistel_pass(network, value);
    } while (value >= network->size);
    return value;
}
