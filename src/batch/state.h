/* state: a stream's saved place, as users keep it in their checkpoints. It is a stored format.
 * It has all that decides the samples, and nothing that only divides them among ranks and batches.
 */
#pragma once
#include "batch/plan.h"

json_t *state_write(const struct plan *plan, struct cursor cursor);

/* Checks a state against a prepared plan, and says what differs: -ESTALE if it is the data. */
int state_read(const struct plan *plan, const json_t *state, struct cursor *cursor,
               struct error *err);
