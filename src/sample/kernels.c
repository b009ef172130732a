#include "sample/kernels.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "sample/draw.h"

static void permute(const struct feistel *network, uint64_t first, size_t count, uint64_t *values) {
    for (size_t i = 0; i < count; i++) values[i] = feistel_walk(network, first + i);
}

static void draw(uint64_t key, const uint64_t *samples, size_t count, uint32_t bound,
                 uint32_t *values) {
    for (size_t i = 0; i < count; i++) values[i] = draw_below(key, samples[i], bound);
}

/* All home buckets are prefetched before any is read, so that the cache misses overlap. */
static void search_hashed(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                          size_t count, bool *found) {
    uint64_t homes[SAMPLE_BLOCK];
    for (size_t i = 0; i < count; i++) {
        homes[i] = pairset_home_bucket(set, rows[i], columns[i]);
        __builtin_prefetch(set->table + homes[i] * PAIRSET_BUCKET);
    }
    for (size_t i = 0; i < count; i++) {
        for (uint64_t bucket = homes[i];; bucket = pairset_next_bucket(set, rows[i], bucket)) {
            const uint32_t *slots = set->table + bucket * PAIRSET_BUCKET;
            uint32_t matches = 0; /* counting, with no early exit, lets the compiler use vectors */
            for (size_t slot = 0; slot < PAIRSET_BUCKET; slot++)
                matches += slots[slot] == columns[i] + 1;
            found[i] = matches != 0;
            if (matches || !pairset_bucket_is_full(slots)) break;
        }
    }
}

/* All words are prefetched before any is read, so that the cache misses overlap. */
static void search_bitmap(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                          size_t count, bool *found) {
    const uint32_t *table = set->table; /* stores to found cannot alias a copy */
    uint64_t stride = pairset_bitmap_stride(set);
    uint64_t word_indexes[SAMPLE_BLOCK];
    for (size_t i = 0; i < count; i++) {
        word_indexes[i] = rows[i] * stride + columns[i] / 32;
        __builtin_prefetch(table + word_indexes[i]);
    }
    for (size_t i = 0; i < count; i++) found[i] = (table[word_indexes[i]] >> (columns[i] % 32)) & 1;
}

/* A binary search for the last member that is at most the value. Its steps depend only on size, so
 * no branch is mispredicted. */
static void search_sorted(const uint32_t *members, uint32_t size, const uint32_t *values,
                          size_t count, bool *found) {
    for (size_t i = 0; i < count; i++) {
        const uint32_t *base = members;
        for (uint32_t remaining = size; remaining > 1; remaining -= remaining / 2) {
            uint32_t half = remaining / 2;
            base += base[half] <= values[i] ? half : 0;
        }
        found[i] = *base == values[i];
    }
}

static void find_runs(const struct run_index *table, const uint64_t *indexes, size_t count,
                      uint32_t *runs) {
    for (size_t i = 0; i < count; i++) runs[i] = run_index_find(table, indexes[i]);
}

/* Divides by multiplying with a reciprocal, which is exact within the limit on the samples. */
static void find_groups(const uint64_t *restrict samples, size_t count, uint32_t group_size,
                        uint64_t *restrict groups, struct group_lists *restrict lists) {
    uint64_t reciprocal = UINT64_MAX / group_size;
    lists->first_count = 0;
    lists->other_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t group = (uint64_t)((__uint128_t)(samples[i] + 1) * reciprocal >> 64);
        groups[i] = group;
        group_lists_add(lists, i, group * group_size == samples[i]);
    }
}

const struct kernels kernels_scalar = {
    .name = "scalar",
    .permute = permute,
    .draw = draw,
    .search_hashed = search_hashed,
    .search_bitmap = search_bitmap,
    .search_sorted = search_sorted,
    .find_runs = find_runs,
    .find_groups = find_groups,
};

const struct kernels *kernels = &kernels_scalar;

void kernels_choose(void) {
    const char *requested = getenv("FEEDERD_SIMD");
    const struct kernels *slowest_first[] = {&kernels_scalar, kernels_avx2(), kernels_avx512()};
    for (size_t i = 0; i < COUNT_OF(slowest_first) && slowest_first[i]; i++) {
        kernels = slowest_first[i];
        if (requested && strcmp(requested, kernels->name) == 0) break;
    }
}
