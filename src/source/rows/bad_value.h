/* bad_value: the errors for a cell that cannot become what it is wanted as. Each of these functions
 * fails with -EINVAL, which makes the row a bad one. */
#pragma once
#include "source/rows/column.h"

int bad_value_in_column(const struct source_column *column, const struct cell *cell,
                        struct error *err);

/* For a cell that the setting 'missing' lists, in a column that needs a value. */
int bad_value_marked_missing(const struct source_column *column, const struct cell *cell,
                             struct error *err);

/* For a cell that cell_feature has refused. where is such as "column 3". */
int bad_value_in_feature(const struct cell *cell, const char *where, struct error *err);

/* For an id that cell_numeric_id has refused. */
int bad_value_rounded_id(const char *noun, struct span id, struct error *err);
