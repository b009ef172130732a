/* fill: fills the columns of the stream's form of batch, and then those that every form can have.
 */
#include "kinds/interactions/interactions.h"

void interactions_fill(const void *context, const struct row_block *rows) {
    const struct interactions_plan *plan = context;
    struct row_pairs pairs;
    plan->fill(plan, rows, &pairs);
    row_block_put(rows, plan->columns.user, pairs.users, sizeof *pairs.users);
    if (plan->history && plan->shape != SHAPE_SEQUENCE)
        interactions_fill_history(plan, rows, &pairs);
    if (plan->seen) interactions_fill_seen(plan, rows, &pairs);
}
