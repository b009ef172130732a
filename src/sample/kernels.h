/* kernels: the inner loops of sampling, once in plain C and once in AVX2, with the same results. */
#pragma once
#include "sample/pairset.h"
#include "sample/permutation.h"
#include "sample/run_index.h"

/* Samples are handled this many at a time: enough to hide memory latency, few enough for L1. */
enum { SAMPLE_BLOCK = 512 };

struct kernels {
    const char *name;
    /* values[i] = permutation_walk(p, first + i) */
    void (*permute)(const struct permutation *p, uint64_t first, size_t count, uint64_t *values);
    /* values[i] = draw_below(key, samples[i], bound) */
    void (*draw)(uint64_t key, const uint64_t *samples, size_t count, uint32_t bound,
                 uint32_t *values);
    /* Searches the hash set for each of up to SAMPLE_BLOCK pairs. */
    void (*search)(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                   size_t count, bool *found);
    /* Searches ascending members, of which there is at least one, for each value. */
    void (*search_sorted)(const uint32_t *members, uint32_t size, const uint32_t *values,
                          size_t count, bool *found);
    /* runs[i] = run_index_find(table, places[i]) */
    void (*find_runs)(const struct run_index *table, const uint64_t *places, size_t count,
                      uint32_t *runs);
};

extern const struct kernels kernels_scalar;
const struct kernels *kernels_avx2(void); /* NULL where the CPU has no AVX2 */

/* The set in use: kernels_scalar until kernels_choose has run. */
extern const struct kernels *kernels;

/* Picks the fastest set, unless FEEDERD_SIMD is "scalar". Call it before other threads start. */
void kernels_choose(void);
