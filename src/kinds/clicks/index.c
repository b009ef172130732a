/* index: streams a click log from its files to its index, in one pass. */
#include <inttypes.h>
#include <stdatomic.h>

#include "kinds/clicks/describe.h"
#include "kinds/common/indexing.h"
#include "kinds/encoder/encoder_file.h"
#include "kinds/encoder/fitting.h"

struct index {
    const struct index_job *job;
    struct encoder encoder; /* the committing thread fits it; others read the fit once it is done */
    atomic_bool fitted;
    struct row_format format;
    struct splits splits;
    struct fitting fitting;
    struct source_totals totals;
    enum split files;          /* that are being read */
    uint64_t rows;             /* in them so far */
    uint64_t earlier_bad_rows; /* in the splits before that one */
    struct worker {
        struct row_buffer buffer;
        bool draft;
    } workers[THREAD_LIMIT];
};

static int prepare(void *context, size_t worker, const struct source_block *block,
                   struct error *err) {
    struct index *index = context;
    struct worker *own = &index->workers[worker];
    own->draft = !atomic_load(&index->fitted);
    TRY(rows_encode(&index->format, block, own->draft, &own->buffer, err));
    return own->draft ? fitting_prepare(&index->fitting, worker, block, err) : 0;
}

static int finish_fit(struct index *index, struct error *err) {
    TRY(fitting_finish(&index->fitting, err));
    atomic_store(&index->fitted, true);
    return 0;
}

static int commit(void *context, size_t worker, const struct source_block *block,
                  struct error *err) {
    struct index *index = context;
    struct worker *own = &index->workers[worker];
    index->rows += block->rows;
    if (own->draft && atomic_load(&index->fitted)) TRY(prepare(index, worker, block, err));
    if (!own->draft)
        return splits_add(&index->splits, index->files, own->buffer.words.data, block->rows, err);
    TRY(fitting_commit(&index->fitting, worker, &own->buffer.words, err));
    return fitting_is_ready(&index->fitting) ? finish_fit(index, err) : 0;
}

static int check_training_rows(const struct index *index, struct error *err) {
    uint64_t held_out = index->splits.head + index->splits.tail;
    if (!index->rows) return kind_explain_no_rows(index->job, index->totals.bad_rows, err);
    if (index->rows > held_out) return 0;
    return error_set(err, -ENODATA,
                     "%s: no training rows: it has %" PRIu64
                     " rows, and valid_rows and test_rows hold out %" PRIu64 "; lower those",
                     index->job->files[SPLIT_TRAIN].items[0].path, index->rows, held_out);
}

static int begin_split(void *context, enum split split, struct error *err) {
    (void)err;
    struct index *index = context;
    index->files = split;
    index->earlier_bad_rows = index->totals.bad_rows;
    return 0;
}

static int end_split(void *context, enum split split, struct error *err) {
    struct index *index = context;
    if (split == SPLIT_INFER && index->totals.bad_rows > index->earlier_bad_rows)
        report_note(
            index->job->report, LOG_WARNING,
            "bad rows of infer_path were skipped, so predictions no longer line up with its "
            "rows; correct them");
    if (split == SPLIT_TRAIN) TRY(check_training_rows(index, err));
    if (!atomic_load(&index->fitted)) TRY(finish_fit(index, err));
    return splits_end(&index->splits, split, err);
}

static int build(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    const struct clicks_settings *settings = job->settings;
    struct encoder *encoder = &index->encoder;
    const char *culprit;
    TRY(encoder_from_keys(encoder, settings, &culprit, err));
    if (settings->encoder_path) TRY(saved_encoder_load(encoder, job, err));
    index->fitted = settings->encoder_path || (!encoder_count(encoder, FIELD_CATEGORICAL) &&
                                               !encoder_count(encoder, FIELD_BUCKETIZED));
    TRY(row_format_init(&index->format, encoder, settings->label,
                        job->files[SPLIT_VALID].count || job->files[SPLIT_TEST].count, err));
    TRY(splits_init(&index->splits, job, &index->format, err));
    TRY(fitting_init(&index->fitting, encoder, &index->splits, err));
    struct source_request request = kind_request(
        job, index->format.columns, index->format.column_count, "[label, I1..I13, C1..C26]");
    struct split_sink sink = {.context = index,
                              .begin = begin_split,
                              .prepare = prepare,
                              .commit = commit,
                              .end = end_split};
    TRY(kind_read_splits(job, &request, &sink, &index->totals, err));
    return clicks_describe(&index->splits, index->totals.bad_rows, err);
}

int clicks_index(const struct index_job *job, struct error *err) {
    struct index index = {.job = job};
    int rc = build(&index, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) {
        array_free(&index.workers[i].buffer.words);
        array_free(&index.workers[i].buffer.scratch);
    }
    fitting_free(&index.fitting);
    splits_free(&index.splits);
    row_format_free(&index.format);
    encoder_free(&index.encoder);
    return rc;
}
