/* run_index: tells which run a place is in, where runs lie end to end, such as each user's pairs.
 * It takes two bits a place, so it stays in the cache when the pairs do not. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { RUN_INDEX_PLACES = 32 };

struct run_index {
    uint32_t first;  /* the run of the first of these places */
    uint32_t starts; /* a bit for each later one where a run starts */
};

/* Enters run number run, which is not empty, in a table that started as zeros. */
static inline void run_index_enter(struct run_index *table, uint32_t run, uint64_t first,
                                   uint64_t size) {
    uint64_t at = first / RUN_INDEX_PLACES, bit = first % RUN_INDEX_PLACES;
    if (bit) table[at++].starts |= UINT32_C(1) << bit;
    for (; at * RUN_INDEX_PLACES < first + size; at++) table[at].first = run;
}

static inline uint32_t run_index_find(const struct run_index *table, uint64_t place) {
    struct run_index near = table[place / RUN_INDEX_PLACES];
    return near.first + (uint32_t)__builtin_popcount(near.starts << ~place % RUN_INDEX_PLACES);
}
