/* pairset_layout: how a pair set lies in memory, which pairset.c and the kernels share.
 *
 * The columns that each row has, its members, are stored as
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

/* The 32-bit words in a row of the bitmap. Each row starts a new word, so that threads that enter
 * different rows never write the same word. */
static inline uint64_t pairset_bitmap_stride(const struct pairset *set) {
    return ((uint64_t)set->columns + 31) / 32;
}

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
