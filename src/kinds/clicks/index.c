/* index: streams a click log from its files to its index, in one pass.
 *
 * Workers encode blocks in parallel, and commit them one at a time in file order. Until the encoder
 * is fitted, blocks become drafts and wait in the fitting. After that they go to the splits.
 *
 * A part always has drafts, so it does not depend on the fit, which any file may change. */
#include <inttypes.h>
#include <stdatomic.h>

#include "base/parallel.h"
#include "kinds/clicks/clicks.h"
#include "kinds/clicks/describe.h"
#include "kinds/common/in_parts.h"
#include "kinds/common/indexing.h"
#include "kinds/encoder/encoder_file.h"
#include "kinds/encoder/fitting.h"

struct worker {
    struct drafts drafts; /* its buffer has the block that the worker has prepared */
    bool has_drafts;      /* and not finished rows */
};

struct builder {
    const struct index_job *job;
    struct part_store *parts; /* NULL without parts */
    /* The committing thread fits the encoder and then sets fitted. Only after that do the other
     * threads read its dictionaries and bounds. */
    struct encoder encoder;
    atomic_bool fitted;
    struct log_format format;
    struct fitting fitting;
    struct splits splits;

    enum split files;   /* the split whose files are being read */
    uint64_t rows_read; /* from all files so far */
    struct source_totals totals;
    uint64_t earlier_bad_rows; /* in the files of earlier splits */
    struct worker workers[THREAD_LIMIT];
};

static int make_drafts(const struct builder *builder, const struct source_block *block,
                       struct drafts *drafts, struct error *err) {
    TRY(log_format_encode(&builder->format, block, true, &drafts->buffer, err));
    return drafts_number_values(drafts, &builder->format.row, block, err);
}

/* Makes the worker's drafts ready for the fitting, or after the fit turns them into rows. */
static int prepare_drafts(void *context, size_t worker, const struct source_block *block,
                          struct error *err) {
    (void)block;
    struct builder *builder = context;
    struct worker *self = &builder->workers[worker];
    self->has_drafts = !atomic_load(&builder->fitted);
    if (self->has_drafts) return fitting_prepare(&builder->fitting, worker, &self->drafts, err);
    return drafts_to_rows(&self->drafts, &builder->format.row, err);
}

static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct builder *builder = context;
    struct worker *self = &builder->workers[worker];
    if (atomic_load(&builder->fitted)) {
        self->has_drafts = false;
        return log_format_encode(&builder->format, block, false, &self->drafts.buffer, err);
    }
    TRY(make_drafts(builder, block, &self->drafts, err));
    return prepare_drafts(builder, worker, block, err);
}

static int save(void *context, size_t worker, const struct source_block *block, struct array *bytes,
                struct error *err) {
    struct builder *builder = context;
    struct drafts *drafts = &builder->workers[worker].drafts;
    TRY(make_drafts(builder, block, drafts, err));
    return drafts_save(drafts, &builder->format.row, bytes, err);
}

static int load(void *context, size_t worker, struct source_block *block, struct span *bytes,
                struct error *err) {
    struct builder *builder = context;
    struct drafts *drafts = &builder->workers[worker].drafts;
    TRY(drafts_load(drafts, &builder->format.row, block->rows, bytes, err));
    return log_format_check_drafts(&builder->format, drafts->buffer.words.data, block->rows, err);
}

/* Fits the encoder, and passes the rows that have waited for that on to the splits. */
static int finish_fit(struct builder *builder, struct error *err) {
    TRY(fitting_finish(&builder->fitting, err));
    while (true) {
        const uint32_t *rows;
        size_t count;
        TRY(fitting_pop_rows(&builder->fitting, &rows, &count, err));
        if (!count) break;
        TRY(splits_add(&builder->splits, SPLIT_TRAIN, rows, count, err));
    }
    atomic_store(&builder->fitted, true);
    return 0;
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct builder *builder = context;
    struct worker *self = &builder->workers[worker];
    builder->rows_read += block->rows;
    if (!atomic_load(&builder->fitted)) {
        TRY(fitting_commit(&builder->fitting, worker, &self->drafts, err));
        return fitting_has_enough(&builder->fitting) ? finish_fit(builder, err) : 0;
    }
    /* The fit may have finished while this block waited for its turn. */
    if (self->has_drafts) TRY(prepare_drafts(builder, worker, block, err));
    const uint32_t *rows = self->drafts.buffer.words.data;
    return splits_add(&builder->splits, builder->files, rows, block->rows, err);
}

static int check_training_rows(const struct builder *builder, struct error *err) {
    const struct index_job *job = builder->job;
    if (!builder->rows_read) return kind_explain_no_rows(job, builder->totals.bad_rows, err);
    uint64_t held_out = builder->splits.head_rows + builder->splits.tail_rows;
    if (builder->rows_read > held_out) return 0;
    return error_set(err, -ENODATA,
                     "%s: no training rows: it has %" PRIu64
                     " rows, and valid_rows and test_rows hold out %" PRIu64 "; lower those",
                     job->files[SPLIT_TRAIN].items[0].path, builder->rows_read, held_out);
}

static int begin_split(void *context, enum split split, struct error *err) {
    (void)err;
    struct builder *builder = context;
    builder->files = split;
    builder->earlier_bad_rows = builder->totals.bad_rows;
    return 0;
}

static int end_split(void *context, enum split split, struct error *err) {
    struct builder *builder = context;
    if (split == SPLIT_INFER && builder->totals.bad_rows > builder->earlier_bad_rows)
        report_note(
            builder->job->report, LOG_WARNING,
            "bad rows of infer_path were skipped, so predictions no longer line up with its "
            "rows; correct them");
    if (split == SPLIT_TRAIN) TRY(check_training_rows(builder, err));
    if (!atomic_load(&builder->fitted)) TRY(finish_fit(builder, err));
    TRY(splits_end(&builder->splits, split, err));
    if (builder->splits.rows[SPLIT_TRAIN]) return 0;
    return error_set(
        err, -ENODATA,
        "%s: no training rows: all are at or after valid_from or test_from; give those "
        "in the time column's unit, and later",
        builder->job->files[SPLIT_TRAIN].items[0].path);
}

static int set_up(struct builder *builder, struct error *err) {
    const struct index_job *job = builder->job;
    const struct clicks_settings *settings = job->settings;
    struct encoder *encoder = &builder->encoder;
    const char *culprit;
    TRY(encoder_from_settings(encoder, &settings->encoder, &culprit, err));
    bool saved = settings->encoder.encoder_path != NULL;
    if (saved) TRY(encoder_file_load(encoder, &settings->encoder, job, err));
    bool frozen = saved && !settings->encoder.encoder_grow;
    atomic_store(&builder->fitted, frozen || !encoder_needs_fitting(encoder));

    TRY(log_format_init(&builder->format, encoder, job, err));
    TRY(splits_init(&builder->splits, job, &builder->format, err));

    struct fit_range training_rows = {
        .skip_first = builder->splits.head_rows,
        .skip_last = builder->splits.tail_rows,
        .max_rows = builder->splits.quotas[SPLIT_TRAIN],
        .held_out_word = builder->format.split_word,
    };
    return fitting_init(&builder->fitting, encoder, &builder->format.row, &settings->encoder,
                        training_rows, job, err);
}

static int build(struct builder *builder, struct error *err) {
    TRY(set_up(builder, err));
    const struct row_format *row = &builder->format.row;
    struct source_request request =
        kind_request(builder->job, row->columns, row->column_count, "[label, I1..I13, C1..C26]");
    request.labelled_only = row->column_count - builder->format.field_columns;
    request.label_count = builder->format.outcome.targets + builder->format.outcome.has_label;
    request.parts = builder->parts;
    struct digest format = log_format_digest(&builder->format);
    part_store_depend_on(builder->parts, &format, sizeof format);
    struct split_sink sink = {.context = builder,
                              .begin = begin_split,
                              .prepare = prepare,
                              .commit = commit,
                              .end = end_split,
                              .part_steps = {.save = save, .load = load, .finish = prepare_drafts}};
    TRY(kind_read_splits(builder->job, &request, &sink, &builder->totals, err));
    if (builder->job->parts.shards) return 0;
    return clicks_describe(&builder->splits, builder->totals.bad_rows, err);
}

static int index_once(const struct index_job *job, struct part_store *parts, struct error *err) {
    struct builder builder = {.job = job, .parts = parts};
    int rc = build(&builder, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) drafts_free(&builder.workers[i].drafts);
    fitting_free(&builder.fitting);
    splits_free(&builder.splits);
    log_format_free(&builder.format);
    encoder_free(&builder.encoder);
    return rc;
}

int clicks_index(const struct index_job *job, struct error *err) {
    const struct kind_parts rules = {
        .kind = &clicks_kind,
        .join_keys = KIND_NAMES("train_rows", "valid_rows", "test_rows", "fit", "fit_rows",
                                "min_count", "encoder_grow", "capacity"),
        .index = index_once,
    };
    return kind_index_in_parts(job, &rules, err);
}
