/* plan: everything about a stream that never changes: its options, the length of its epochs and
 * the layout of its batches. Once prepared it is immutable, and any thread may read it. */
#pragma once
#include "batch/layout.h"
#include "batch/version.h"

/* The options that streams of every kind have. The pointers lead into the plan's `resolved`. */
struct stream_options {
    const char *split;
    const char *job;      /* NULL if none was given */
    const json_t *select; /* NULL for all columns */
    int64_t batch_size;
    int64_t seed;
    int64_t eval_seed;
    int64_t rank;
    int64_t world_size;
    bool shuffle;
    bool drop_last;
};

extern const struct option_spec stream_option_table[];

/* How far a stream has come. */
struct cursor {
    uint64_t epoch;
    uint64_t position; /* the samples of that epoch that all ranks together have taken */
};

static inline bool cursor_before(struct cursor a, struct cursor b) {
    return a.epoch < b.epoch || (a.epoch == b.epoch && a.position < b.position);
}

struct plan {
    struct version *version;
    struct stream_options options;
    json_t *resolved; /* all options, the kind's too, with defaults and in one spelling */
    struct kind_plan kind_plan;
    /* Set by plan_prepare. */
    uint64_t global_batch; /* batch_size times world_size: the samples in one step */
    struct batch_layout layout;
};

/* Checks the options, which is quick, and holds the version. Loop thread only. Call plan_free after
 * success or failure. */
int plan_init(struct plan *plan, struct version *version, const json_t *options, struct error *err);

/* Has the kind plan the stream. That reads the index, so it runs on a worker. */
int plan_prepare(struct plan *plan, struct error *err);

/* Loop thread only. */
void plan_free(struct plan *plan);

/* The steps from a position to the end of its epoch. */
uint64_t plan_steps_left(const struct plan *plan, uint64_t position);

/* The cursor so many steps later. If that is at or past the end of the epoch, it is the start of
 * the next. */
struct cursor plan_advance(const struct plan *plan, struct cursor cursor, uint64_t steps);
