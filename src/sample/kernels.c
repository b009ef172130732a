#include "sample/kernels.h"

#include <stdlib.h>
#include <string.h>

#include "sample/draw.h"

static void permute(const struct permutation *p, uint64_t first, size_t count, uint64_t *values) {
    for (size_t i = 0; i < count; i++) values[i] = permutation_walk(p, first + i);
}

static void draw(uint64_t key, const uint64_t *samples, size_t count, uint32_t bound,
                 uint32_t *values) {
    for (size_t i = 0; i < count; i++) values[i] = draw_below(key, samples[i], bound);
}

static void search(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                   size_t count, bool *found) {
    uint64_t homes[SAMPLE_BLOCK];
    for (size_t i = 0; i < count; i++) {
        homes[i] = pairset_home_bucket(set, rows[i], columns[i]);
        __builtin_prefetch(set->table + homes[i] * PAIRSET_BUCKET);
    }
    for (size_t i = 0; i < count; i++) {
        for (uint64_t bucket = homes[i];; bucket = pairset_next_bucket(set, rows[i], bucket)) {
            const uint32_t *slots = set->table + bucket * PAIRSET_BUCKET;
            uint32_t matches = 0;
            for (size_t slot = 0; slot < PAIRSET_BUCKET; slot++)
                matches += slots[slot] == columns[i] + 1;
            found[i] = matches;
            if (matches || !slots[PAIRSET_BUCKET - 1]) break;
        }
    }
}

static void search_sorted(const uint32_t *members, uint32_t size, const uint32_t *values,
                          size_t count, bool *found) {
    for (size_t i = 0; i < count; i++) {
        const uint32_t *base = members;
        for (uint32_t left = size; left > 1; left -= left / 2)
            base += base[left / 2] <= values[i] ? left / 2 : 0;
        found[i] = *base == values[i];
    }
}

static void find_runs(const struct run_index *table, const uint64_t *places, size_t count,
                      uint32_t *runs) {
    for (size_t i = 0; i < count; i++) runs[i] = run_index_find(table, places[i]);
}

const struct kernels kernels_scalar = {"scalar", permute, draw, search, search_sorted, find_runs};
const struct kernels *kernels = &kernels_scalar;

void kernels_choose(void) {
    const char *wish = getenv("FEEDERD_SIMD");
    bool scalar = !kernels_avx2() || (wish && strcmp(wish, "scalar") == 0);
    kernels = scalar ? &kernels_scalar : kernels_avx2();
}
