/* negatives: draws among the columns that a row of a pair set does not have. They are uniform,
 * unless weights are given. */
#pragma once
#include "sample/weights.h"

/* One column for each of up to SAMPLE_BLOCK samples. weights may be NULL. Every row must lack at
 * least one column that can be drawn. */
void negatives_draw(const struct pairset *set, const struct weights *weights, uint64_t key,
                    const uint32_t *rows, const uint64_t *samples, size_t count, uint32_t *columns);

/* Up to wanted distinct columns that the row has in none of the sets, and how many there were.
 * Put the largest set first. Asking for more keeps the ones that come first. */
size_t negatives_distinct(const struct pairset *sets, size_t set_count, uint64_t key, uint32_t row,
                          size_t wanted, uint32_t *columns);

/* The same, drawn one after another by the weights of the first set, and then put in ascending
 * order. The sets, at most NEGATIVES_SETS, share no pair. */
enum { NEGATIVES_SETS = 4 };
size_t negatives_distinct_weighted(const struct pairset *sets, size_t set_count,
                                   const struct weights *weights, uint64_t key, uint32_t row,
                                   size_t wanted, uint32_t *columns);

/* For count samples, which are below 2^32, rows of each columns that are uniform below bound. */
void negatives_any(uint64_t key, uint32_t bound, const uint64_t *samples, size_t count, size_t each,
                   uint32_t *columns);

/* Draws again those of one sample's columns, from negatives_any with that key, that the row has.
 * All are then uniform over what it lacks. False, changing nothing, if it lacks none. */
bool negatives_mend(const struct pairset *set, uint32_t row, uint64_t key, uint64_t sample,
                    size_t each, uint32_t *columns);
