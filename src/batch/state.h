/* state: a stream's saved place, as users keep it in their checkpoints. It is a stored format.
 *
 * A state holds the epoch, the position and every setting that decides which samples come in which
 * order. It leaves out what only divides them among ranks and batches, so that a job can resume
 * with another world_size or batch_size. */
#pragma once
#include "batch/plan.h"

/* The state of a prepared plan at a cursor. NULL if out of memory. */
json_t *state_write(const struct plan *plan, struct cursor cursor);

/* Checks that a state was saved by a stream like the prepared plan's, and gives its cursor. Fails
 * with -ESTALE if the data differs, and with -EINVAL if anything else does. */
int state_read(const struct plan *plan, const json_t *state, struct cursor *cursor,
               struct error *err);
