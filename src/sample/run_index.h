/* run_index: tells which run an element is in, for an array that is made of consecutive runs, such
 * as the pairs of user 0, then of user 1, and so on. No run may be empty.
 *
 * The table has one struct run_index for every RUN_INDEX_PLACES elements. That is two bits an
 * element, so the table stays in the cache when the array does not. The caller owns the table. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { RUN_INDEX_PLACES = 32 };

struct run_index {
    uint32_t first_run; /* the run of this entry's first element */
    uint32_t starts;    /* bit i, from 1 up, is set if a run starts at this entry's i-th element */
};

/* Enters the run of the elements [first, first + size) in a table that started as zeros. */
static inline void run_index_enter(struct run_index *table, uint32_t run, uint64_t first,
                                   uint64_t size) {
    uint64_t entry = first / RUN_INDEX_PLACES;
    uint64_t bit = first % RUN_INDEX_PLACES;
    if (bit) {
        table[entry].starts |= UINT32_C(1) << bit;
        entry++;
    }
    for (; entry * RUN_INDEX_PLACES < first + size; entry++) table[entry].first_run = run;
}

/* The run of the element at index. */
static inline uint32_t run_index_find(const struct run_index *table, uint64_t index) {
    struct run_index entry = table[index / RUN_INDEX_PLACES];
    /* Shift out the bits of the entry's later elements. ~index % 32 is 31 - index % 32. */
    uint32_t starts_so_far = entry.starts << (~index % RUN_INDEX_PLACES);
    return entry.first_run + (uint32_t)__builtin_popcount(starts_so_far);
}
