/* weights: draws columns in proportion to count^alpha, either among all columns or among those that
 * are absent from a row of a pair set. The weights are scaled to whole numbers that add up to about
 * 2^62, so their sums are exact and the same on every CPU.
 *
 * A struct weights and its arrays are one allocation that never changes, so any thread may read it.
 */
#pragma once
#include "sample/pairset.h"

/* A cell of the alias table (Walker, 1977). A draw picks a column's cell uniformly, and then a
 * number below 2^31. Below threshold the result is that column, and otherwise it is other. */
struct weights_alias {
    uint32_t threshold, other;
};

enum { WEIGHTS_STRIDE = 16 };

struct weights {
    uint32_t columns;     /* as in the pair set */
    uint32_t drawable;    /* how many columns have a weight above 0 */
    uint64_t least;       /* the smallest weight above 0; the smaller, the more rounding shows */
    uint64_t *cumulative; /* [columns + 1]: the total weight of the columns before each column */
    double *logs;         /* [columns]: the natural logarithm of each weight; 0 for a weight of 0 */
    uint64_t *lacked;     /* [rows]: the total weight of the columns absent from each row */

    /* For every WEIGHTS_STRIDE-th member of the set, the total weight of the earlier members of its
     * row. One for every member would take twice the memory of the members themselves. */
    uint64_t *checkpoints;
    struct weights_alias *aliases; /* [columns] */
};

/* counts has one entry for each of the set's columns, and at least one is above 0. alpha is from 0
 * to 30, and 0^0 counts as 1. Returns NULL if out of memory. Release the result with free. */
struct weights *weights_new(const struct pairset *set, const uint32_t *counts, double alpha);

static inline uint64_t weights_of(const struct weights *weights, uint32_t column) {
    return weights->cumulative[column + 1] - weights->cumulative[column];
}

/* Draws one among all columns for each of up to SAMPLE_BLOCK samples. */
void weights_draw(const struct weights *weights, uint64_t key, const uint64_t *samples,
                  size_t count, uint32_t *columns);

/* Lays the row's absent columns end to end, each as long as its weight, and returns the column at a
 * point below lacked[row]. So a uniform point gives a draw by weight. set must be the one that was
 * given to weights_new. */
uint32_t weights_absent(const struct weights *weights, const struct pairset *set, uint32_t row,
                        uint64_t point);
