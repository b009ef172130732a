/* job_check: whether a rank agrees with the other ranks of its job, so that together they cover
 * each epoch exactly and take the same steps. Loop thread only. */
#pragma once
#include "stream/stream.h"

/* Its own stream may be on another replica. */
struct joining_rank {
    const char *dataset; /* NULL for a mixture, whose state names its parts */
    const struct stream_options *options;
    /* A state of its stream, which has all that decides the batches, with the defaults filled in.
     * Only the fields that it has are compared. */
    const json_t *state;
};

/* The rank that a prepared stream is, with a state that it could have. */
struct joining_rank job_rank_of(const struct stream *stream, const json_t *state);

/* Fails with -EEXIST if a live rank of the same job differs. It may close the streams of trainers
 * that have died. */
int job_check(struct streams *streams, const struct joining_rank *rank, struct error *err);
