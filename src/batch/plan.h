/* plan: everything about a stream that does not change: its options, the length of its epochs and
 * the layout of its batches. Once prepared it is immutable, and any thread may read it. */
#pragma once
#include "batch/version.h"

/* The options that every kind has. */
struct stream_options {
    const char *split, *job;
    int64_t batch_size, seed, eval_seed, rank, world_size;
    bool shuffle, drop_last;
};

extern const struct option_spec stream_option_table[];

/* A place in a stream. The position counts samples over all ranks. */
struct cursor {
    uint64_t epoch, position;
};

struct plan {
    struct version *version;
    struct stream_options options;
    json_t *resolved; /* all options, the kind's too, in one spelling */
    struct kind_plan kind_plan;
    uint64_t global_batch;

    /* A batch has a fixed part: each of the kind's columns of fixed size, or the offsets of a
     * ragged one, then "valid". The columns whose size varies follow it. All in bytes: */
    size_t offsets[KIND_COLUMN_LIMIT], valid_offset;
    size_t fixed_size, largest_size;
    size_t varying_columns;
};

/* Checks the options, which is quick, and holds the version. Call plan_free after success or
 * failure. */
int plan_init(struct plan *plan, struct version *version, const json_t *options, struct error *err);

/* Has the kind plan the stream, which may take a pass over the data. */
int plan_prepare(struct plan *plan, struct error *err);
void plan_free(struct plan *plan);

/* The columns as the protocol describes them. */
json_t *plan_columns(const struct plan *plan);

/* The steps from a position to the end of its epoch. */
uint64_t plan_steps_left(const struct plan *plan, uint64_t position);

/* Moves on by at most the steps that are left. An epoch without steps left gives way to the next.
 */
struct cursor plan_advance(const struct plan *plan, struct cursor cursor, uint64_t steps);

static inline bool plan_varies(const struct kind_column *column) {
    return column->ragged || column->trimmed;
}

static inline size_t plan_row_size(const struct kind_column *column) {
    return dtype_size(column->dtype) * (column->matrix ? column->width : 1);
}

/* The rows of a column that the first rows of a batch take up. */
static inline uint64_t plan_column_rows(const struct kind_column *column, uint64_t rows) {
    return column->shared_by > 1 ? divide_up(rows, column->shared_by) : rows;
}
