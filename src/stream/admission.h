/* admission: whether a further stream may open. Loop thread only. */
#pragma once
#include "stream/stream.h"

/* Fails with -EBUSY if the daemon has all the streams that it can hold, or as admission_check_job.
 * Either function may close the streams of trainers that have died. */
int admission_check(struct streams *streams, const struct plan *plan, struct error *err);

/* Fails with -EEXIST if a live rank of the same job has another seed, batch size or version of the
 * data. A rank whose own stream is on another replica may ask this too. */
int admission_check_job(struct streams *streams, const struct stream_options *options,
                        const char *dataset, const char *fingerprint, struct error *err);
