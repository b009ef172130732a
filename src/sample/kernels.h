/* kernels: the inner loops of sampling. Each is written in plain C, and again for AVX2 and AVX-512
 * where that pays, always with the same results. Callers reach them through the global pointer
 * `kernels`. They keep no state and allocate nothing, so any thread may call them. */
#pragma once
#include "sample/feistel.h"
#include "sample/pairset_layout.h"
#include "sample/run_index.h"

/* Samples are handled this many at a time: enough to hide memory latency, few enough for L1. */
enum { SAMPLE_BLOCK = 512 };

/* The indexes of a block's samples, ascending, by whether the sample is the first of its group. */
struct group_lists {
    size_t first_count;
    size_t other_count;
    uint32_t firsts[SAMPLE_BLOCK];
    uint32_t others[SAMPLE_BLOCK];
};

/* A branch would be unpredictable, so the index goes in both lists, and only one of them grows. */
static inline void group_lists_add(struct group_lists *lists, size_t index, bool is_first) {
    lists->firsts[lists->first_count] = (uint32_t)index;
    lists->others[lists->other_count] = (uint32_t)index;
    lists->first_count += is_first;
    lists->other_count += !is_first;
}

struct kernels {
    const char *name; /* "scalar", "avx2" or "avx512" */

    /* values[i] = feistel_walk(network, first + i) */
    void (*permute)(const struct feistel *network, uint64_t first, size_t count, uint64_t *values);

    /* values[i] = draw_below(key, samples[i], bound) */
    void (*draw)(uint64_t key, const uint64_t *samples, size_t count, uint32_t bound,
                 uint32_t *values);

    /* found[i] = whether the set has (rows[i], columns[i]), for up to SAMPLE_BLOCK pairs. The set's
     * table must be a hash set. */
    void (*search_hashed)(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                          size_t count, bool *found);

    /* The same for a set whose table is a bitmap. */
    void (*search_bitmap)(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                          size_t count, bool *found);

    /* found[i] = whether values[i] is among the ascending members. size is at least 1, and all
     * members and values are below 2^31. */
    void (*search_sorted)(const uint32_t *members, uint32_t size, const uint32_t *values,
                          size_t count, bool *found);

    /* runs[i] = run_index_find(table, indexes[i]) */
    void (*find_runs)(const struct run_index *table, const uint64_t *indexes, size_t count,
                      uint32_t *runs);

    /* groups[i] = samples[i] / group_size, and the i are sorted into two lists by the remainder.
     * (samples[i] + 1) * group_size must fit in 64 bits. */
    void (*find_groups)(const uint64_t *samples, size_t count, uint32_t group_size,
                        uint64_t *groups, struct group_lists *lists);
};

extern const struct kernels kernels_scalar;
/* These two return NULL where the CPU lacks the instructions. */
const struct kernels *kernels_avx2(void);
const struct kernels *kernels_avx512(void);

/* The kernels in use: kernels_scalar until kernels_choose has run. */
extern const struct kernels *kernels;

/* Picks the fastest kernels, or no faster ones than FEEDERD_SIMD names: "scalar" or "avx2". Call
 * this before other threads start. */
void kernels_choose(void);
