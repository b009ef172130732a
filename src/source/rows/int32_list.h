/* int32_list: converts a cell to a list of int32 values, such as a document's token ids. Such lists
 * are long, so no item takes more memory than its four bytes. These functions keep no state. */
#pragma once
#include "source/rows/column.h"

/* The value of a single cell. False unless it is a whole number that int32 can hold. */
bool int32_of_cell(const struct cell *cell, int32_t *value);

/* Fails with the reason why int32_of_cell has refused a cell. */
int int32_explain(const struct source_column *column, const struct cell *item, struct error *err);

/* Stores the cell's items in values, after the *count that are there, and adds to *count. A text
 * such as "[1, 2, 3]" or "1 2 3" is read as that list. -EINVAL means that the row is bad. */
int int32_list_append(const struct source_column *column, const struct cell *cell,
                      struct array *values, size_t *count, struct error *err);
