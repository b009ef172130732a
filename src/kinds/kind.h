/* kind: what a kind of dataset provides. It turns rows into arrays, and sample numbers into rows of
 * a batch. Order, epochs, ranks, padding and resume are not its business. */
#pragma once
#include "base/dtype.h"
#include "sample/kernels.h"
#include "sample/order.h"
#include "source/source.h"
#include "store/store.h"
#include "store/writer.h"

struct index_job {
    const void *settings; /* the kind's own */
    const struct source_settings *source;
    const struct source_files *files; /* [FILE_LISTS] */
    size_t threads;
    struct report *report;
    const char *scratch_folder;
    store_writer_t *writer;
    json_t *info; /* the kind adds "rows", from split to count, "lookups" and its own fields */
};

enum { KIND_COLUMN_LIMIT = 16 };

struct kind_column {
    const char *name;
    enum dtype dtype;
    bool matrix; /* it is two-dimensional, with width values in a row */
    uint64_t width;
    bool trimmed; /* in each batch, the width is cut to the largest size of a row, but not to 0 */
    uint64_t shared_by; /* if above 1, each run of so many rows of the batch has one row here */
    /* A ragged column is flat, and comes with "<name>_offsets". This bounds its values in one
     * batch. */
    bool ragged;
    uint64_t most_values;
    bool beside; /* ragged, and it shares the offsets of the column before it */
    int32_t pad; /* fills padding rows; 0 unless the column is int32 or int64 */
};

/* An attribute of each batch, whose values take turns: a step has number (epoch + step) % count. */
struct kind_turns {
    const char *name; /* NULL for none */
    const char *const *values;
    size_t count;
};

struct kind_plan {
    /* Given: */
    const store_t *store;
    const json_t *info;
    enum split split;
    uint64_t batch_size;
    void *own;         /* the kind's struct of plan_size bytes, holding its options */
    json_t *resolved;  /* for kind_settle */
    struct memo *memo; /* for memo_get */
    /* To be set: */
    uint64_t samples; /* in an epoch */
    bool ranged;      /* each rank shuffles an equal range of them, in place of a share of all */
    struct kind_turns turns;
    size_t column_count;
    struct kind_column columns[KIND_COLUMN_LIMIT];
};

/* Up to SAMPLE_BLOCK consecutive rows of a batch. A batch's blocks come in order. */
struct kind_rows {
    uint64_t key; /* for random draws, together with the sample number */
    size_t turn;  /* which of the plan's turns the batch has */
    const uint64_t *samples;
    size_t count;
    uint64_t first;                   /* the number of the first of these rows in the batch */
    const struct order *order;        /* gives the samples of its other rows */
    uint64_t trimmed_width;           /* that all trimmed columns have in this batch */
    void *columns[KIND_COLUMN_LIMIT]; /* where the first of these rows goes in each */
};

struct kind {
    const char *name;
    const struct option_spec *settings;
    size_t settings_size;
    /* Checks what the table cannot. On failure *culprit is the key at fault. */
    int (*check)(const void *settings, const struct source_settings *source, const char **culprit,
                 struct error *err);
    int (*index)(const struct index_job *job, struct error *err);

    const struct option_spec *options[SPLIT_COUNT]; /* NULL for a split that it cannot have */
    size_t plan_size;
    int (*plan)(struct kind_plan *plan, struct error *err);
    /* These run on any thread, cannot fail and allocate nothing. size gives the number of values
     * that each row has in a ragged or trimmed column, before the rows have any columns. */
    void (*size)(const void *own, const struct kind_rows *rows, int64_t *sizes);
    void (*fill)(const void *own, const struct kind_rows *rows);
};

extern const struct kind *const kind_table[]; /* NULL-terminated */

int kind_find(const char *name, const struct kind **kind, struct error *err);

/* For an index: a request for columns of the job's files. */
struct source_request kind_request(const struct index_job *job, const struct source_column *columns,
                                   size_t count, const char *example);

/* For an index: the files of one of the kind's keys that has .paths, given its value. */
const struct source_files *kind_files_of(const struct index_job *job, const json_t *paths);

/* The same for a key that names one JSON file: its content, which the caller releases. */
int kind_read_json(const struct index_job *job, const json_t *paths, json_t **value,
                   struct error *err);

/* For an index: enters a split in the info, and warns if it is empty. */
int kind_count_rows(const struct index_job *job, enum split split, uint64_t rows,
                    struct error *err);

/* For an index: whether to cut a split from the training rows, if the key "<split>_<key_suffix>"
 * asked for that. The split's own files come first, with a warning. */
bool kind_holds_out(const struct index_job *job, enum split split, bool asked,
                    const char *key_suffix);

/* For an index: the error when the files of 'path' gave no rows. */
int kind_explain_no_rows(const struct index_job *job, uint64_t bad_rows, struct error *err);

/* For an index: adds an object's members to the info, and releases it. It may be NULL for want of
 * memory. */
int kind_describe(const struct index_job *job, json_t *fields, struct error *err);

/* For a plan: what kind_count_rows entered, or 0. */
uint64_t kind_rows_in(const struct kind_plan *plan, enum split split);

/* For a plan: the rows of the splits before its own. */
uint64_t kind_rows_before(const struct kind_plan *plan);

/* For a plan: enters a default that depends on the data, so that states have it as if it were
 * given. */
int kind_settle(struct kind_plan *plan, const char *option, int64_t value, struct error *err);

/* For a plan: appends a column. */
void kind_add_column(struct kind_plan *plan, struct kind_column column);

static inline struct kind_column kind_matrix(const char *name, enum dtype dtype, uint64_t width) {
    return (struct kind_column){name, dtype, .matrix = true, .width = width};
}

/* For a plan: appends a ragged column, with a bound from the sizes of all samples. */
void kind_add_ragged(struct kind_plan *plan, const struct kind *kind, const char *name,
                     enum dtype dtype);

/* For a plan: appends a column with a value for each one of the ragged column before it. */
void kind_add_beside(struct kind_plan *plan, const char *name, enum dtype dtype);
