/* admission: whether a further stream may open, by the daemon's limits and by its job's other
 * ranks. */
#pragma once
#include "stream/stream.h"

int admission_check(struct streams *streams, const struct plan *plan, struct error *err);

/* Only the second, which a rank on another replica may ask about too. */
int admission_check_job(struct streams *streams, const struct stream_options *options,
                        const char *dataset, const char *fingerprint, struct error *err);
