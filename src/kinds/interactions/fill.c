/* fill: fills the columns of the stream's shape, and then those that its options add. */
#include "kinds/interactions/interactions.h"

void interactions_fill(const void *plan, const struct row_block *rows) {
    const struct interactions_plan *own = plan;
    uint64_t places[SAMPLE_BLOCK];
    own->fill(own, rows, places);
    if (own->history) interactions_fill_history(own, rows, places);
    if (own->seen) interactions_fill_seen(own, rows);
}
