/* draw: counter-based random numbers. A draw is a pure function of (key, sample), so any thread
 * can make any draw in any order. Saved states depend on every bit of this: see ORDER_VERSION. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* Names the batches that a seed, an epoch and a position lead to. A change to the draws, the
 * permutation or a kind's use of them is a new version, and the old one has to stay servable. */
enum { ORDER_VERSION = 1 };

#define DRAW_STEP UINT64_C(0x9E3779B97F4A7C15)
#define DRAW_MIX_1 UINT64_C(0xBF58476D1CE4E5B9)
#define DRAW_MIX_2 UINT64_C(0x94D049BB133111EB)

/* The output function of SplitMix64 (Steele, Lea and Flood, 2014). */
static inline uint64_t draw_mix(uint64_t x) {
    x = (x ^ x >> 30) * DRAW_MIX_1;
    x = (x ^ x >> 27) * DRAW_MIX_2;
    return x ^ x >> 31;
}

/* 64 random bits. */
static inline uint64_t draw_word(uint64_t key, uint64_t sample) {
    return draw_mix(key + sample * DRAW_STEP);
}

/* A key for one part of key's work: an epoch of a seed, or the n-th draw of every sample. */
static inline uint64_t draw_key(uint64_t key, uint64_t part) {
    return draw_word(draw_mix(key + DRAW_STEP), part);
}

/* Uniform on [0, bound), by multiplying and rejecting the uneven remainder (Lemire, 2019). */
static inline uint32_t draw_below(uint64_t key, uint64_t sample, uint32_t bound) {
    for (uint64_t word = draw_word(key, sample);; word = draw_word(word, 1)) {
        uint64_t product = (word >> 32) * bound;
        if ((uint32_t)product >= bound || (uint32_t)product >= -bound % bound)
            return (uint32_t)(product >> 32);
    }
}

/* The same for a bound of 64 bits. */
static inline uint64_t draw_below_wide(uint64_t key, uint64_t sample, uint64_t bound) {
    for (uint64_t word = draw_word(key, sample);; word = draw_word(word, 1)) {
        __uint128_t product = (__uint128_t)word * bound;
        if ((uint64_t)product >= bound || (uint64_t)product >= -bound % bound)
            return (uint64_t)(product >> 64);
    }
}
