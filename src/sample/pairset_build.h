/* pairset_build: makes the arrays of a pair set, on all threads. */
#pragma once
#include "base/error.h"
#include "sample/pairset.h"

/* pairs are distinct and grouped by ascending row. On entry set has its rows and columns; after
 * success or failure, pairset_free releases its arrays. */
int pairset_build(struct pairset *set, const struct pair *pairs, size_t count, bool with_table,
                  size_t threads, struct error *err);
void pairset_free(struct pairset *set);
