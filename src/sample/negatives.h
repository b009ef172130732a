/* negatives: uniform draws among the columns that a row of a pair set does not have. */
#pragma once
#include "sample/pairset.h"

/* One column for each of up to SAMPLE_BLOCK samples. Every row must lack at least one column. */
void negatives_draw(const struct pairset *set, uint64_t key, const uint32_t *rows,
                    const uint64_t *samples, size_t count, uint32_t *columns);

/* Up to wanted distinct columns that the row has in none of the sets, and how many there were.
 * Put the largest set first. Asking for more keeps the ones that come first. */
size_t negatives_distinct(const struct pairset *sets, size_t set_count, uint64_t key, uint32_t row,
                          size_t wanted, uint32_t *columns);
