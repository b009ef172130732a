/* pairset_file: keeps a pair set in an index file, as the arrays "NAME.offsets",
 * "NAME.members" and, if the set has one, "NAME.table". */
#pragma once
#include "kinds/kind.h"

int pairset_file_write(const struct index_job *job, const char *name, const struct pairset *set,
                       enum store_role role, struct error *err);

/* Builds a set, writes it as derived arrays, and frees it. Of size, only the numbers of rows and
 * columns are set. The pairs are distinct, and grouped by ascending row. */
int pairset_file_build(const struct index_job *job, const char *name, struct pairset size,
                       const struct pair *pairs, size_t count, bool with_table, struct error *err);

/* Makes set a view of the index file. The file does not record the number of columns. */
int pairset_file_open(struct pairset *set, const store_t *store, const char *name, uint32_t columns,
                      struct error *err);
