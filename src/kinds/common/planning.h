/* planning: the steps that every kind's `plan` takes: reading the info and declaring columns. */
#pragma once
#include "kinds/kind.h"

/* The number of rows in a split, or 0 if the dataset has no such split. */
uint64_t kind_rows_in(const struct kind_plan *plan, enum split split);

/* The number of rows in all the splits before the stream's own. */
uint64_t kind_rows_before(const struct kind_plan *plan);

/* Records the value of an option whose default depends on the data. Saved states then hold it as
 * if the user had given it. */
int kind_resolve_option(struct kind_plan *plan, const char *option, int64_t value,
                        struct error *err);

/* Appends a column whose padding rows hold 0, and returns its index in a row_block. If memory runs
 * out, the stream is refused after the kind's `plan` has returned. */
size_t kind_add_column(struct kind_plan *plan, const char *name, enum dtype dtype,
                       struct column_shape shape);

/* The same for a column whose padding rows hold pad. */
size_t kind_add_padded_column(struct kind_plan *plan, const char *name, enum dtype dtype,
                              struct column_shape shape, double pad);

/* Frees what the helpers in kinds/common/ have added to a plan. Any thread may call it. */
void kind_plan_free(struct kind_plan *plan);
