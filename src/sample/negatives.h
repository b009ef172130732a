/* negatives: draws columns that are absent from a row of a pair set, such as the items that a user
 * has not seen. The draws are uniform over the absent columns, unless weights are given.
 * The results depend only on the arguments. Nothing is allocated, and any thread may call these. */
#pragma once
#include "sample/weights.h"

/* For each of up to SAMPLE_BLOCK samples, draws one column that is absent from rows[i]. The set
 * needs its table. weights is NULL for uniform draws. Every row must have at least one absent
 * column, and with weights one whose weight is above 0. */
void negatives_draw(const struct pairset *set, const struct weights *weights, uint64_t key,
                    const uint32_t *rows, const uint64_t *samples, size_t count, uint32_t *columns);

/* Draws distinct columns that are absent from the row in all of the sets, and returns how many:
 * wanted, or fewer if there are no more. It is fastest with the largest set first. A larger wanted
 * gives the same columns first, and then more. The draws are uniform. If allowed is not NULL, they
 * skip the columns whose weight there is 0. columns is only written, and may be NULL. */
size_t negatives_distinct(const struct pairset *sets, size_t set_count,
                          const struct weights *allowed, uint64_t key, uint32_t row, size_t wanted,
                          uint32_t *columns);

enum { NEGATIVES_SET_LIMIT = 4 };

/* Like negatives_distinct, but the columns are drawn by weight without replacement, and come out in
 * ascending order. The weights must have been made for sets[0]. There may be NEGATIVES_SET_LIMIT
 * sets, and no pair may be in two of them. */
size_t negatives_distinct_weighted(const struct pairset *sets, size_t set_count,
                                   const struct weights *weights, uint64_t key, uint32_t row,
                                   size_t wanted, uint32_t *columns);

/* Fills columns, a matrix of count by per_sample, with uniform draws below bound, whether or not
 * they are in any set. The sample numbers must be below 2^32. */
void negatives_any(uint64_t key, uint32_t bound, const uint64_t *samples, size_t count,
                   size_t per_sample, uint32_t *columns);

/* Up to SAMPLE_BLOCK consecutive draws of one sample, which are part of a row of that matrix. */
struct negatives_part {
    uint64_t key;
    uint64_t sample;
    size_t first; /* the index of columns[0] among the sample's draws */
    size_t count;
    uint32_t *columns;
};

/* Gives a part the columns that negatives_any would. */
void negatives_any_part(const struct negatives_part *part, uint32_t bound);

/* Takes a part that negatives_any_part has filled, and redraws the columns that the row has. All
 * are then uniform over the row's absent columns. The set needs no table. Returns false, and
 * changes nothing, if the row has every column. */
bool negatives_mend(const struct negatives_part *part, const struct pairset *set, uint32_t row);
