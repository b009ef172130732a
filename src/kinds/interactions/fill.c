/* fill: fills the columns of the stream's form of batch, and then those that every form can have.
 */
#include "kinds/interactions/features.h"
#include "kinds/interactions/values.h"

void interactions_fill(const void *context, const struct row_block *rows) {
    const struct interactions_plan *plan = context;
    struct row_pairs pairs;
    plan->fill(plan, rows, &pairs);
    row_block_put(rows, plan->columns.user, pairs.users, sizeof *pairs.users);
    if (plan->features) features_fill(plan, rows, &pairs);
    if (plan->shape == SHAPE_SEQUENCE) return; /* its rows are about no one pair */

    if (plan->history) interactions_fill_history(plan, rows, &pairs);
    for (size_t i = 0; plan->values && i < rows->count; i++) {
        struct event event = {.set = plan->stream_set, .position = pairs.positions[i]};
        values_put(plan, rows, &plan->columns.values, i, event);
    }
    if (plan->seen) interactions_fill_seen(plan, rows, &pairs);
}
