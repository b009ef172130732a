#include "sample/pairset.h"

#include <assert.h>
#include <string.h>

#include "sample/kernels.h"

static uint64_t bitmap_words(const struct pairset *set) {
    return set->rows * pairset_bitmap_stride(set);
}

static uint64_t hash_set_words(const struct pairset *set) {
    return pairset_first_bucket(set, set->rows) * PAIRSET_BUCKET;
}

bool pairset_uses_bitmap(const struct pairset *set) {
    return bitmap_words(set) <= hash_set_words(set);
}

size_t pairset_table_size(const struct pairset *set) {
    uint64_t words = pairset_uses_bitmap(set) ? bitmap_words(set) : hash_set_words(set);
    return words * sizeof(uint32_t);
}

static void enter_in_hash_set(const struct pairset *set, uint32_t row, uint32_t column,
                              uint32_t *table) {
    uint64_t bucket = pairset_home_bucket(set, row, column);
    while (pairset_bucket_is_full(table + bucket * PAIRSET_BUCKET))
        bucket = pairset_next_bucket(set, row, bucket);
    uint32_t *slots = table + bucket * PAIRSET_BUCKET;
    uint32_t used = 0;
    for (size_t i = 0; i < PAIRSET_BUCKET; i++) used += slots[i] != 0;
    slots[used] = column + 1;
}

void pairset_enter_row(const struct pairset *set, uint32_t row, uint32_t *table) {
    bool bitmap = pairset_uses_bitmap(set);
    for (uint64_t at = set->offsets[row]; at < set->offsets[row + 1]; at++) {
        uint32_t column = set->members[at];
        if (bitmap)
            table[row * pairset_bitmap_stride(set) + column / 32] |= UINT32_C(1) << (column % 32);
        else
            enter_in_hash_set(set, row, column, table);
    }
}

void pairset_probe(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                   size_t count, bool *found) {
    assert(count <= SAMPLE_BLOCK);
    if (pairset_uses_bitmap(set))
        kernels->search_bitmap(set, rows, columns, count, found);
    else
        kernels->search_hashed(set, rows, columns, count, found);
}

void pairset_probe_row(const struct pairset *set, uint32_t row, const uint32_t *columns,
                       size_t count, bool *found) {
    uint32_t size = pairset_row_size(set, row);
    if (size)
        kernels->search_sorted(set->members + set->offsets[row], size, columns, count, found);
    else
        memset(found, false, count);
}

/* How many of a row's members have members[i] - slope * i <= limit, by a binary search without
 * unpredictable branches. With a slope of 0 that compares the members themselves. With a slope of 1
 * it compares the number of absent columns below each member, which never decreases either. */
static uint32_t count_up_to(const struct pairset *set, uint32_t row, uint32_t slope,
                            uint32_t limit) {
    const uint32_t *members = set->members + set->offsets[row];
    uint32_t size = pairset_row_size(set, row);
    if (!size) return 0;
    uint32_t base = 0;
    while (size > 1) {
        uint32_t middle = base + size / 2;
        base = members[middle] - slope * middle <= limit ? middle : base;
        size -= size / 2;
    }
    return base + (members[base] - slope * base <= limit);
}

bool pairset_has(const struct pairset *set, uint32_t row, uint32_t column) {
    uint32_t count = count_up_to(set, row, 0, column);
    return count && set->members[set->offsets[row] + count - 1] == column;
}

uint32_t pairset_absent(const struct pairset *set, uint32_t row, uint32_t rank) {
    /* Below the result lie rank absent columns, and every member that has at most rank absent
     * columns below it. */
    return rank + count_up_to(set, row, 1, rank);
}
