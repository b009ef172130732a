#include "sample/pairset.h"

#include <string.h>

#include "sample/kernels.h"

/* Rows of the bitmap start on a word, so that two threads never write the same one. */
static uint64_t bitmap_stride(const struct pairset *set) {
    return ((uint64_t)set->columns + 31) / 32;
}

static uint64_t bitmap_words(const struct pairset *set) {
    return set->rows * bitmap_stride(set);
}

static uint64_t bucket_words(const struct pairset *set) {
    return pairset_first_bucket(set, set->rows) * PAIRSET_BUCKET;
}

bool pairset_uses_bitmap(const struct pairset *set) {
    return bitmap_words(set) <= bucket_words(set);
}

size_t pairset_table_size(const struct pairset *set) {
    return (pairset_uses_bitmap(set) ? bitmap_words(set) : bucket_words(set)) * sizeof(uint32_t);
}

void pairset_enter_row(const struct pairset *set, uint32_t row, uint32_t *table) {
    bool bitmap = pairset_uses_bitmap(set);
    for (uint64_t at = set->offsets[row]; at < set->offsets[row + 1]; at++) {
        uint32_t column = set->members[at];
        if (bitmap) {
            table[row * bitmap_stride(set) + column / 32] |= UINT32_C(1) << column % 32;
            continue;
        }
        uint64_t bucket = pairset_home_bucket(set, row, column);
        while (table[(bucket + 1) * PAIRSET_BUCKET - 1])
            bucket = pairset_next_bucket(set, row, bucket);
        uint32_t *slots = table + bucket * PAIRSET_BUCKET, used = 0;
        for (size_t i = 0; i < PAIRSET_BUCKET; i++) used += slots[i] != 0;
        slots[used] = column + 1;
    }
}

void pairset_probe(const struct pairset *shared, const uint32_t *rows, const uint32_t *columns,
                   size_t count, bool *found) {
    const struct pairset set = *shared; /* a copy that stores to found cannot alias */
    if (!pairset_uses_bitmap(&set)) {
        kernels->search(shared, rows, columns, count, found);
        return;
    }
    uint64_t places[SAMPLE_BLOCK], stride = bitmap_stride(&set);
    for (size_t i = 0; i < count; i++) {
        places[i] = rows[i] * stride + columns[i] / 32;
        __builtin_prefetch(set.table + places[i]);
    }
    for (size_t i = 0; i < count; i++) found[i] = set.table[places[i]] >> columns[i] % 32 & 1;
}

void pairset_probe_row(const struct pairset *set, uint32_t row, const uint32_t *columns,
                       size_t count, bool *found) {
    uint32_t size = pairset_row_size(set, row);
    if (size)
        kernels->search_sorted(set->members + set->offsets[row], size, columns, count, found);
    else
        memset(found, false, count);
}

/* How many of a row's members m, at place i, have m - slope * i <= limit. */
static uint32_t count_up_to(const struct pairset *set, uint32_t row, uint32_t slope,
                            uint32_t limit) {
    const uint32_t *members = set->members + set->offsets[row];
    uint32_t base = 0, size = pairset_row_size(set, row);
    if (!size) return 0;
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
    /* The member at place i has member - i absent columns below it. */
    return rank + count_up_to(set, row, 1, rank);
}
