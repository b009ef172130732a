/* room: how much memory to set aside for each batch of a stream.
 *
 * Where batches vary in size, the largest possible one may be many times the usual one, and finding
 * it takes a pass over the data. So this measures a few batches instead. A later one may then turn
 * out not to fit, which the stream must cope with. Sizes are multiples of WIRE_ALIGNMENT. */
#pragma once
#include "batch/plan.h"

/* The bytes of the largest among a few batches, of which the one at start is the first. Past
 * BATCH_LIMIT it is not exact. It reads the index. */
size_t room_measure(const struct plan *plan, struct cursor start);

/* The same for just the batch at start, as others would cost many reads from an index that is
 * beyond memory. */
size_t room_measure_first(const struct plan *plan, struct cursor start);

/* Enough for a batch of this size, which is within BATCH_LIMIT, and most likely for all others. */
size_t room_with_margin(const struct plan *plan, size_t largest);
