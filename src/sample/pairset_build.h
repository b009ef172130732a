/* pairset_build: allocates and fills the arrays of a pair set, on several threads, for indexing. */
#pragma once
#include "base/error.h"
#include "sample/pairset.h"

/* The pairs must be distinct and in ascending order of row; a row's columns may be in any order.
 * The caller sets set->rows and set->columns first, and calls pairset_free after success or
 * failure. */
int pairset_build(struct pairset *set, const struct pair *pairs, size_t count, bool with_table,
                  size_t threads, struct error *err);

/* Only for a set from pairset_build, and not for one that points into an index file. */
void pairset_free(struct pairset *set);
