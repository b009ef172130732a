/* plan: everything about a stream that never changes: its options, the length of its epochs and
 * the layout of its batches. Once prepared it is immutable, and any thread may read it. */
#pragma once
#include "batch/layout.h"
#include "batch/mixture/mixture.h"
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
    int64_t samples;       /* only for a mixture; OPTION_UNSET for the sum of its parts */
    int64_t shuffle_block; /* OPTION_UNSET for a shuffle of all the samples */
    int64_t shuffle_window;
    bool shuffle;
    bool drop_last;
};

extern const struct option_spec stream_option_table[];

/* The end of that table: the options that a state keeps beside those of the kind. A daemon refuses
 * a state with an option there that it does not know. */
extern const struct option_spec *const state_option_table;

/* How far a stream has come. */
struct cursor {
    uint64_t epoch;
    uint64_t position; /* the samples of that epoch that all ranks together have taken */
};

static inline bool cursor_before(struct cursor a, struct cursor b) {
    return a.epoch < b.epoch || (a.epoch == b.epoch && a.position < b.position);
}

/* One of the datasets that a stream draws from. */
struct plan_part {
    struct version *version;
    json_t *resolved; /* the stream's options, with the defaults that depend on this dataset */
    struct kind_plan kind_plan;
};

struct plan {
    /* A stream of one dataset has one part, and no mixture. */
    struct plan_part *parts;
    size_t part_count;
    struct mixture *mixture;

    const struct kind *kind;
    enum split split;
    struct stream_options options;
    json_t *resolved; /* all options, the kind's too, with defaults and in one spelling */

    /* Set by plan_prepare. */
    uint64_t samples;      /* in an epoch, over all ranks */
    uint64_t global_batch; /* batch_size times world_size: the samples in one step */
    bool partitioned;      /* as in a kind_plan, and so is the next */
    struct batch_attribute attribute;
    struct batch_column *columns; /* the kind's, and last a mixture's own */
    struct batch_layout layout;
};

/* Checks the options, which is quick, and holds the version. Loop thread only. Call plan_free after
 * success or failure. */
int plan_init(struct plan *plan, struct version *version, const json_t *options, struct error *err);

/* The same for a mixture, which it takes over, with a version for each of its parts. */
int plan_init_mixture(struct plan *plan, struct mixture *mixture, struct version *const *versions,
                      const json_t *options, struct error *err);

/* Has the kind plan each part. That reads the indexes, so it runs on a worker. */
int plan_prepare(struct plan *plan, struct error *err);

/* Starts a mixture's new weights at a cursor, if the client has asked for any. It is the last step
 * of preparing a plan. */
void plan_change_weights(struct plan *plan, struct cursor cursor);

/* Loop thread only. */
void plan_free(struct plan *plan);

/* Calls read, which may prepare the plan or fill its batches, and guards it like store_read. Of a
 * mixture's indexes, only those that it uses are checked. Returns false if it finds the one index
 * damaged; for a mixture, ask plan_is_damaged. */
bool plan_read(const struct plan *plan, void (*read)(void *context), void *context);

bool plan_is_damaged(const struct plan *plan);

/* Whether a part gives any rows. One of a mixture may have no weight. */
static inline bool plan_uses_part(const struct plan *plan, size_t part) {
    return !plan->mixture || plan->mixture->weights[part];
}

/* What to call the stream's data in messages and status. */
struct excerpt plan_name(const struct plan *plan);

/* New references to the info and the fingerprint of a prepared plan. NULL if out of memory. */
json_t *plan_info(const struct plan *plan);
json_t *plan_fingerprint(const struct plan *plan);

/* An epoch's shuffle of so many samples, and the draw key for their random draws. In a mixture,
 * each part has epochs of its own. */
void plan_shuffle(const struct plan *plan, uint64_t epoch, uint64_t size, struct shuffle *shuffle);
uint64_t plan_draw_key(const struct plan *plan, uint64_t epoch);

/* The number of rows before a cursor, counted across epochs. */
static inline uint64_t plan_rows_before(const struct plan *plan, struct cursor cursor) {
    return cursor.epoch * plan->samples + cursor.position;
}

/* The steps from a position to the end of its epoch. */
uint64_t plan_steps_left(const struct plan *plan, uint64_t position);

/* The cursor so many steps later. If that is at or past the end of the epoch, it is the start of
 * the next. */
struct cursor plan_advance(const struct plan *plan, struct cursor cursor, uint64_t steps);
