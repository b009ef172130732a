/* shared_table: a table that is computed from an index and one stream option, such as the sampling
 * weights for a value of alpha. It cannot be stored in the index, and may be large. So the streams
 * that need the same table share one copy, which is freed with the last of them. */
#pragma once
#include "kinds/kind.h"

/* Builds the table as one block of memory that free releases. Returns NULL if out of memory. */
typedef void *shared_table_build_fn(const struct kind_plan *plan);

/* Finds or builds the table for this plan's index, this function and this value of the option.
 * It stays valid as long as the plan. A plan can have PLAN_SHARED_TABLES of them. */
int shared_table_get(struct kind_plan *plan, shared_table_build_fn *build, double option,
                     const void **table, struct error *err);

/* Gives up the plan's tables. Any thread may call it. */
void shared_table_release(struct kind_plan *plan);
