/* weights: draws columns in proportion to count^alpha, among all of them or among those that a row
 * of a pair set lacks. The weights are whole numbers, so sums are exact and the same on every CPU.
 */
#pragma once
#include "sample/pairset.h"

/* It is one block of memory, and safe to read from any thread. */
struct weights {
    uint32_t columns, drawable; /* those whose weight is above 0 */
    uint64_t least;             /* of those weights; the smaller, the more rounding shows */
    uint64_t *below;            /* [columns + 1]: the weight of all columns before each */
    double *logs;               /* [columns] */
    uint64_t *lacked;           /* [rows]: the weight of the columns that a row does not have */
    uint64_t *marks; /* for every WEIGHTS_STRIDE-th member: the weight of its row's earlier ones */
    struct weights_alias {
        uint32_t threshold, other;
    } * aliases; /* [columns] */
};

enum { WEIGHTS_STRIDE = 16 };

/* counts has one for each column, and at least one is above 0. alpha is from 0 to 30, and 0^0 is 1.
 * NULL if out of memory; release it with free. */
struct weights *weights_new(const struct pairset *set, const uint32_t *counts, double alpha);

static inline uint64_t weights_of(const struct weights *weights, uint32_t column) {
    return weights->below[column + 1] - weights->below[column];
}

/* One of all the columns for each of up to SAMPLE_BLOCK samples. */
void weights_draw(const struct weights *weights, uint64_t key, const uint64_t *samples,
                  size_t count, uint32_t *columns);

/* Lays the columns that the row lacks end to end, and gives the one at a point below lacked[row].
 */
uint32_t weights_absent(const struct weights *weights, const struct pairset *set, uint32_t row,
                        uint64_t point);
