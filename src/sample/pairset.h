/* pairset: an exact set of (row, column) pairs, such as the items of each user.
 * It is a view of arrays that an index file or pairset_build owns. Any thread may read it.
 *
 * The columns that a row has are its members, and the others are absent. */
#pragma once
#include "sample/pairset_layout.h"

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
