/* run_index: tells which run a place is in, where runs lie end to end, such as each user's pairs.
 * It takes two bits a place, so it stays in the cache when the pairs do not. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { OWNERS_PLACES = 32 };

struct owners {
    uint32_t first;  /* the run of the first of these places */
    uint32_t starts; /* a bit for each later one where a run starts */
};

/* Enters run number run, which is not empty, in a table that started as zeros. */
static inline void owners_enter(struct owners *table, uint32_t run, uint64_t first, uint64_t size) {
    uint64_t at = first / OWNERS_PLACES, bit = first % OWNERS_PLACES;
    if (bit) table[at++].starts |= UINT32_C(1) << bit;
    for (; at * OWNERS_PLACES < first + size; at++) table[at].first = run;
}

static inline uint32_t owners_find(const struct owners *table, uint64_t place) {
    struct owners near = table[place / OWNERS_PLACES];
    return near.first + (uint32_t)__builtin_popcount(near.starts << ~place % OWNERS_PLACES);
}
