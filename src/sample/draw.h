/* draw: counter-based random numbers. A draw is a pure function of a draw key and a sample number,
 * so any thread can make any draw in any order, and there is no generator state to save.
 * Saved states depend on every bit of the results: see ORDER_VERSION. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* The version of the mapping from a seed, an epoch and a position to a batch. Any change to the
 * draws, the permutation or a kind's use of them is a new version, and the old version has to stay
 * servable. */
enum { ORDER_VERSION = 1 };

/* The constants of SplitMix64. The step is 2^64 divided by the golden ratio. */
#define DRAW_STEP UINT64_C(0x9E3779B97F4A7C15)
#define DRAW_MIX_1 UINT64_C(0xBF58476D1CE4E5B9)
#define DRAW_MIX_2 UINT64_C(0x94D049BB133111EB)

/* The output function of SplitMix64 (Steele, Lea and Flood, 2014). */
static inline uint64_t draw_mix(uint64_t x) {
    x = (x ^ x >> 30) * DRAW_MIX_1;
    x = (x ^ x >> 27) * DRAW_MIX_2;
    return x ^ x >> 31;
}

/* 64 random bits: what a SplitMix64 generator that was seeded with key gives at step sample. */
static inline uint64_t draw_word(uint64_t key, uint64_t sample) {
    return draw_mix(key + sample * DRAW_STEP);
}

/* Derives an independent draw key for one part of a job, such as an epoch of a seed, or the n-th
 * draw of every sample. */
static inline uint64_t draw_key(uint64_t key, uint64_t part) {
    return draw_word(draw_mix(key + DRAW_STEP), part);
}

/* Uniform on [0, bound), for a bound above 0 (Lemire, 2019). The result is the upper half of 32
 * random bits times bound. Some results would come up once more often than others, so a product
 * whose lower half is below 2^32 mod bound, which is -bound % bound, is rejected and drawn again.
 * Comparing with bound first nearly always saves that division. */
static inline uint32_t draw_below(uint64_t key, uint64_t sample, uint32_t bound) {
    for (uint64_t word = draw_word(key, sample);; word = draw_word(word, 1)) {
        uint64_t product = (word >> 32) * bound;
        uint32_t lower_half = (uint32_t)product;
        if (lower_half >= bound || lower_half >= -bound % bound) return (uint32_t)(product >> 32);
    }
}

/* The method of draw_below for a 64-bit bound. The two give different values for the same bound. */
static inline uint64_t draw_below_wide(uint64_t key, uint64_t sample, uint64_t bound) {
    for (uint64_t word = draw_word(key, sample);; word = draw_word(word, 1)) {
        __uint128_t product = (__uint128_t)word * bound;
        uint64_t lower_half = (uint64_t)product;
        if (lower_half >= bound || lower_half >= -bound % bound) return (uint64_t)(product >> 64);
    }
}
