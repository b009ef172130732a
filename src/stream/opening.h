/* opening: the steps from a client's open request to a stream that flows. Loop thread only. */
#pragma once
#include "stream/stream.h"

/* Opens a stream for a peer that has none. The plan is initialised but not yet prepared, and on
 * success the stream owns it. The client gets its reply once a worker has prepared the plan. */
int opening_start(struct streams *streams, const struct address *from, const struct plan *plan,
                  const json_t *request, struct error *err);
