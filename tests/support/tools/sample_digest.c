/* Prints the kernels in use and one number that depends on the permutations and draws of
 * src/sample. It needs only the C library, so it can be built for another CPU and run under an
 * emulator. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sample/draw.h"
#include "sample/kernels.h"
#include "sample/negatives.h"
#include "sample/permutation.h"

enum { ROWS = 40, MEMBER_LIMIT = 30 };

static uint64_t digest;

static void add(uint64_t value) {
    digest = draw_mix(digest ^ value) + 1;
}

static void add_weighted(const struct pairset *set, const uint32_t *rows, const uint64_t *samples) {
    uint32_t *counts = calloc(set->columns, sizeof *counts);
    for (uint32_t i = 0; i < set->columns; i++) counts[i] = 1 + 1000000 / (i + 1) / (i + 1);
    struct weights *weights = weights_new(set, counts, 0.75);
    for (uint32_t i = 0; i < set->columns; i++)
        add(weights->cumulative[i] + (uint64_t)(weights->logs[i] * 0x1p56));
    uint32_t drawn[SAMPLE_BLOCK];
    negatives_draw(set, weights, 1, rows, samples, SAMPLE_BLOCK, drawn);
    negatives_distinct_weighted(set, 1, weights, 1, 7, 20, drawn);
    for (size_t i = 0; i < SAMPLE_BLOCK; i++) add(drawn[i]);
    free(weights);
    free(counts);
}

/* With few columns the table is a bitmap, and with many a hash set. columns is also the draw key.
 */
static void add_negatives(uint32_t columns) {
    uint64_t offsets[ROWS + 1] = {0};
    uint64_t samples[SAMPLE_BLOCK];
    uint32_t members[ROWS * MEMBER_LIMIT], rows[SAMPLE_BLOCK], drawn[SAMPLE_BLOCK];
    for (uint32_t row = 0; row < ROWS; row++) {
        offsets[row + 1] = offsets[row] + row % MEMBER_LIMIT;
        for (uint32_t i = 0; i < row % MEMBER_LIMIT; i++)
            members[offsets[row] + i] = i * (columns / MEMBER_LIMIT);
    }
    struct pairset set = {.rows = ROWS, .columns = columns, .offsets = offsets, .members = members};
    uint32_t *table = calloc(1, pairset_table_size(&set));
    for (uint32_t row = 0; row < ROWS; row++) pairset_enter_row(&set, row, table);
    set.table = table;
    for (uint32_t i = 0; i < SAMPLE_BLOCK; i++) {
        rows[i] = i % ROWS;
        samples[i] = i * UINT64_C(1000000007);
    }
    negatives_draw(&set, NULL, columns, rows, samples, SAMPLE_BLOCK, drawn);
    for (size_t i = 0; i < SAMPLE_BLOCK; i++) add(drawn[i]);
    size_t distinct = negatives_distinct(&set, 1, NULL, columns, 7, 100, drawn);
    for (size_t i = distinct; i > 0; i--) add(drawn[i - 1]);
    negatives_any(columns, columns, samples + 1, 2, SAMPLE_BLOCK / 2, drawn);
    struct negatives_part part = {
        .key = columns, .sample = 1, .count = SAMPLE_BLOCK, .columns = drawn};
    add(negatives_mend(&part, &set, MEMBER_LIMIT - 1));
    for (size_t i = 0; i < SAMPLE_BLOCK; i++) add(drawn[i]);
    if (columns < 10000) add_weighted(&set, rows, samples);
    free(table);
}

int main(void) {
    kernels_choose();
    for (uint64_t size = 1; size <= PERMUTATION_LIMIT; size = size * 3 + 1) {
        struct permutation permutation;
        uint64_t values[SAMPLE_BLOCK];
        uint64_t count = size < SAMPLE_BLOCK ? size : SAMPLE_BLOCK;
        permutation_init(&permutation, size, size);
        permutation_range(&permutation, size - count, count, values);
        for (size_t i = 0; i < count; i++) add(values[i]);
    }
    for (uint64_t columns = MEMBER_LIMIT; columns < INT32_MAX; columns *= 4)
        add_negatives((uint32_t)columns);
    printf("%s %016" PRIx64 "\n", kernels->name, digest);
    return 0;
}
