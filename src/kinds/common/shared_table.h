/* shared_table: a table that depends on a stream's options, so that no index can hold it. The
 * streams of a dataset that ask for the same one share it, and it lives as long as any of them. */
#pragma once
#include "kinds/kind.h"

/* Returns one block for free to release, or NULL if out of memory. */
typedef void *memo_make_fn(const struct kind_plan *plan);

/* For a plan, at most once: the table that make gives for this value of the option. */
int memo_get(struct kind_plan *plan, memo_make_fn *make, double option, const void **table,
             struct error *err);

/* On any thread, for any plan. */
void memo_release(struct kind_plan *plan);
