/* room: how much memory to set aside for each batch of a stream.
 *
 * Where batches vary in size, the largest possible one may be many times the usual one, and finding
 * it takes a pass over the data. So this measures a few batches instead. A later one may then turn
 * out not to fit, which the stream must cope with. */
#pragma once
#include "batch/plan.h"

/* Sets *bytes to a multiple of WIRE_ALIGNMENT that is enough for the batch at start, and most
 * likely for all others. Fails if a batch that was measured is past BATCH_LIMIT. It reads the
 * index. */
int room_for_batch(const struct plan *plan, struct cursor start, size_t *bytes, struct error *err);
