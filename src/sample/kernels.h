/* kernels: the inner loops of sampling. Each is written once in plain C and once in AVX2, with the
 * same results, and callers reach them through the global pointer `kernels`. They keep no state and
 * allocate nothing, so any thread may call them. */
#pragma once
#include "sample/feistel.h"
#include "sample/pairset_layout.h"
#include "sample/run_index.h"

/* Samples are handled this many at a time: enough to hide memory latency, few enough for L1. */
enum { SAMPLE_BLOCK = 512 };

struct kernels {
    const char *name; /* "scalar" or "avx2" */

    /* values[i] = feistel_walk(network, first + i) */
    void (*permute)(const struct feistel *network, uint64_t first, size_t count, uint64_t *values);

    /* values[i] = draw_below(key, samples[i], bound) */
    void (*draw)(uint64_t key, const uint64_t *samples, size_t count, uint32_t bound,
                 uint32_t *values);

    /* found[i] = whether the set has (rows[i], columns[i]), for up to SAMPLE_BLOCK pairs. The set's
     * table must be a hash set. */
    void (*search_hashed)(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                          size_t count, bool *found);

    /* found[i] = whether values[i] is among the ascending members. size is at least 1, and all
     * members and values are below 2^31. */
    void (*search_sorted)(const uint32_t *members, uint32_t size, const uint32_t *values,
                          size_t count, bool *found);

    /* runs[i] = run_index_find(table, indexes[i]) */
    void (*find_runs)(const struct run_index *table, const uint64_t *indexes, size_t count,
                      uint32_t *runs);
};

extern const struct kernels kernels_scalar;
const struct kernels *kernels_avx2(void); /* NULL where the CPU has no AVX2 */

/* The kernels in use: kernels_scalar until kernels_choose has run. */
extern const struct kernels *kernels;

/* Picks the fastest kernels, unless FEEDERD_SIMD is "scalar". Call this before other threads start.
 */
void kernels_choose(void);
