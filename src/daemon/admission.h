/* admission: whether a further stream may open, by the daemon's limits and by its job's other
 * ranks. */
#pragma once
#include "daemon/stream.h"

int admission_check(struct streams *streams, const struct plan *plan, struct error *err);
