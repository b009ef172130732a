#include "sample/pairset_check.h"

#include <string.h>
#include <sys/param.h>

#include "sample/kernels.h"

static uint64_t count_bits(const struct pairset *set, uint32_t row) {
    uint64_t stride = pairset_bitmap_stride(set);
    const uint32_t *words = set->table + row * stride;
    uint64_t count = 0;
    for (uint64_t i = 0; i < stride; i++)
        if (words[i]) count += (uint64_t)__builtin_popcount(words[i]);
    return count;
}

/* UINT64_MAX if a bucket is not filled from the front. */
static uint64_t count_used_slots(const struct pairset *set, uint32_t row) {
    uint64_t count = 0;
    uint32_t gaps = 0;
    uint64_t end = pairset_first_bucket(set, row + 1);
    for (uint64_t bucket = pairset_first_bucket(set, row); bucket < end; bucket++) {
        const uint32_t *slots = set->table + bucket * PAIRSET_BUCKET;
        for (size_t i = 0; i < PAIRSET_BUCKET; i++) count += slots[i] != 0;
        for (size_t i = 1; i < PAIRSET_BUCKET; i++) gaps |= (slots[i - 1] == 0) & (slots[i] != 0);
    }
    return gaps ? UINT64_MAX : count;
}

bool pairset_table_has_row(const struct pairset *set, uint32_t row) {
    uint64_t size = pairset_row_size(set, row);
    uint64_t entries = pairset_uses_bitmap(set) ? count_bits(set, row) : count_used_slots(set, row);
    if (entries != size) return false;

    /* The row has more slots than members, so some bucket is not full, and these probes end. */
    const uint32_t *members = set->members + set->offsets[row];
    for (uint64_t first = 0; first < size; first += SAMPLE_BLOCK) {
        size_t count = MIN(size - first, SAMPLE_BLOCK);
        uint32_t rows[SAMPLE_BLOCK];
        bool found[SAMPLE_BLOCK];
        for (size_t i = 0; i < count; i++) rows[i] = row;
        pairset_probe(set, rows, members + first, count, found);
        if (memchr(found, false, count)) return false;
    }
    return true;
}
