/* features: the columns of the side tables, beside each row's user and item or by themselves. */
#pragma once
#include "kinds/interactions/interactions.h"

/* For the option features: adds the columns of the side tables that the dataset has. */
int features_plan(struct kind_plan *plan, struct interactions_plan *stream, struct error *err);

/* Plans a whole stream of the shape users or items. Sample s is id s, and the last is padding's. */
int features_plan_table(struct kind_plan *plan, struct interactions_plan *stream,
                        struct error *err);

void features_fill(const struct interactions_plan *plan, const struct row_block *rows,
                   const struct row_pairs *pairs);
