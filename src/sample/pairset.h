/* pairset: an exact set of (row, column) pairs, such as the items of each user.
 * It is a view of arrays that someone else owns, and is safe to read from any thread.
 *
 * Each row's columns are kept sorted. A set that is probed at random also has a table: a bitmap if
 * that is the smaller, else a hash set of 32-byte buckets, at most half full. Either way a probe
 * nearly always costs one cache line. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PAIRSET_BUCKET = 8 };

struct pair {
    uint32_t row, column;
};

struct pairset {
    uint32_t rows, columns;
    const uint64_t *offsets; /* [rows + 1], into members */
    const uint32_t *members; /* ascending within a row */
    const uint32_t *table;   /* may be NULL; buckets hold column + 1, and 0 where empty */
};

bool pairset_uses_bitmap(const struct pairset *set);
size_t pairset_table_size(const struct pairset *set); /* in bytes */

/* Enters one row's members in a zeroed table. Different rows may be entered at the same time. */
void pairset_enter_row(const struct pairset *set, uint32_t row, uint32_t *table);

/* Tests up to SAMPLE_BLOCK pairs against the table. */
void pairset_probe(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                   size_t count, bool *found);

/* Tests any number of columns against one row. Needs no table. */
void pairset_probe_row(const struct pairset *set, uint32_t row, const uint32_t *columns,
                       size_t count, bool *found);

/* Tests one pair. Needs no table. */
bool pairset_has(const struct pairset *set, uint32_t row, uint32_t column);

/* The rank-th smallest column, from 0, that the row does not have. */
uint32_t pairset_absent(const struct pairset *set, uint32_t row, uint32_t rank);

static inline uint32_t pairset_row_size(const struct pairset *set, uint32_t row) {
    return (uint32_t)(set->offsets[row + 1] - set->offsets[row]);
}

/* A row's buckets follow from its offset, so the hash set needs no directory. */
static inline uint64_t pairset_first_bucket(const struct pairset *set, uint32_t row) {
    return set->offsets[row] / (PAIRSET_BUCKET / 2) + row;
}

static inline uint64_t pairset_home_bucket(const struct pairset *set, uint32_t row,
                                           uint32_t column) {
    uint64_t first = pairset_first_bucket(set, row),
             count = pairset_first_bucket(set, row + 1) - first;
    uint32_t hash = column * UINT32_C(0x9E3779B1);
    hash = (hash ^ hash >> 15) * UINT32_C(0x85EBCA6B);
    return first + (hash * count >> 32);
}

static inline uint64_t pairset_next_bucket(const struct pairset *set, uint32_t row,
                                           uint64_t bucket) {
    return bucket + 1 < pairset_first_bucket(set, row + 1) ? bucket + 1
                                                           : pairset_first_bucket(set, row);
}
