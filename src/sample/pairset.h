/* pairset: an exact set of (row, column) pairs, such as the items of each user.
 * It is a view of arrays that an index file or pairset_build owns. Any thread may read it.
 *
 * The columns that a row has are its members, and the others are absent. The members are stored as
 * compressed sparse rows. A set that is probed at random also has a table, which is a bitmap or a
 * hash set, whichever is smaller. Either way a probe nearly always costs one cache line.
 *
 * In the hash set, each row has its own run of buckets, at most half full. A bucket's slots are
 * filled from the front with column + 1, and hold 0 where empty. A column whose home bucket is full
 * goes in the row's next bucket that is not, wrapping round at the end of the run. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PAIRSET_BUCKET = 8 }; /* slots in a bucket, which make one AVX2 vector */

struct pair {
    uint32_t row, column;
};

struct pairset {
    uint32_t rows, columns;  /* how many there are */
    const uint64_t *offsets; /* [rows + 1]: where each row starts in members */
    const uint32_t *members; /* ascending within a row */
    const uint32_t *table;   /* the bitmap or hash set; NULL if the set has neither */
};

/* The form and the size in bytes that the set's table has, or would have. */
bool pairset_uses_bitmap(const struct pairset *set);
size_t pairset_table_size(const struct pairset *set);

/* Enters one row's members in a table that started as zeros. Threads may enter different rows at
 * the same time. */
void pairset_enter_row(const struct pairset *set, uint32_t row, uint32_t *table);

/* found[i] = whether the set has (rows[i], columns[i]), for up to SAMPLE_BLOCK pairs. This is the
 * only query that needs the table. */
void pairset_probe(const struct pairset *set, const uint32_t *rows, const uint32_t *columns,
                   size_t count, bool *found);

/* found[i] = whether the row has columns[i], for any number of columns. */
void pairset_probe_row(const struct pairset *set, uint32_t row, const uint32_t *columns,
                       size_t count, bool *found);

/* Tests one pair, by a binary search. */
bool pairset_has(const struct pairset *set, uint32_t row, uint32_t column);

/* The rank-th smallest column, counting from 0, that is absent from the row. */
uint32_t pairset_absent(const struct pairset *set, uint32_t row, uint32_t rank);

static inline uint32_t pairset_row_size(const struct pairset *set, uint32_t row) {
    return (uint32_t)(set->offsets[row + 1] - set->offsets[row]);
}

/* The rest is the layout of the hash set, which the kernels share. */

/* A row gets a bucket for every PAIRSET_BUCKET / 2 members, and one more. So where its buckets
 * start follows from its offset, and the hash set needs no directory. */
static inline uint64_t pairset_first_bucket(const struct pairset *set, uint32_t row) {
    return set->offsets[row] / (PAIRSET_BUCKET / 2) + row;
}

/* The bucket where the search for a pair starts. */
static inline uint64_t pairset_home_bucket(const struct pairset *set, uint32_t row,
                                           uint32_t column) {
    uint64_t first = pairset_first_bucket(set, row);
    uint64_t count = pairset_first_bucket(set, row + 1) - first;
    uint32_t hash = column * UINT32_C(0x9E3779B1);
    hash = (hash ^ hash >> 15) * UINT32_C(0x85EBCA6B);
    return first + (hash * count >> 32); /* scales the hash to [0, count) without a division */
}

/* Where a search goes on after a full bucket. */
static inline uint64_t pairset_next_bucket(const struct pairset *set, uint32_t row,
                                           uint64_t bucket) {
    uint64_t end = pairset_first_bucket(set, row + 1);
    return bucket + 1 < end ? bucket + 1 : pairset_first_bucket(set, row);
}

static inline bool pairset_bucket_is_full(const uint32_t *slots) {
    return slots[PAIRSET_BUCKET - 1] != 0;
}
