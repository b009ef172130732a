/* values: the columns of the option values, which hold the time and the fields of events. */
#pragma once
#include "kinds/interactions/interactions.h"

/* Adds the columns for a row's own event, and for those of its history. */
int values_plan(struct kind_plan *plan, struct interactions_plan *stream, struct error *err);

/* One pair of the dataset. */
struct event {
    size_t set; /* its split's entry in the plan */
    uint64_t position;
};

/* Writes an event's values. The slots of a block's columns are numbered across its rows: one for
 * each row, or one for each place of each history. */
void values_put(const struct interactions_plan *plan, const struct row_block *rows,
                const struct value_columns *columns, size_t slot, struct event event);

/* Writes padding to the slots [first, first + count) of the histories. */
void values_pad_history(const struct interactions_plan *plan, const struct row_block *rows,
                        size_t first, size_t count);
