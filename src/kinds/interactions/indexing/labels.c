#include "kinds/interactions/indexing/labels.h"

#include "kinds/common/indexing.h"

enum label { LABEL_ZERO, LABEL_ONE, LABEL_OTHER };

static enum label label_of(const struct cell *cell) {
    float value;
    if (!cell_feature(cell, &value)) return LABEL_OTHER; /* which also reads true and false */
    if (value == 0) return LABEL_ZERO;
    return value == 1 ? LABEL_ONE : LABEL_OTHER;
}

static int encode_any(const struct source_column *column, const struct cell *cell, uint32_t *code,
                      struct error *err) {
    (void)column;
    (void)err;
    *code = label_of(cell);
    return 0;
}

static int encode_label(const struct source_column *column, const struct cell *cell, uint32_t *code,
                        struct error *err) {
    (void)column;
    *code = label_of(cell);
    if (*code != LABEL_OTHER) return 0;
    struct cell_spelling spelling;
    return error_set(err, -EINVAL,
                     "the label '%s' is neither 0 nor 1; to keep rows by a score, use rating and "
                     "min_rating",
                     excerpt(cell_text(cell, &spelling)).text);
}

struct source_column labels_column(const char *name) {
    return (struct source_column){.key = "label",
                                  .name = name,
                                  .type = COLUMN_CODE,
                                  .encode = encode_label,
                                  .lists = LISTS_AS_ROWS,
                                  .only_in_step = true};
}

/* Ends the reading at the first 0, or at a block without a 1, where the column is something else.
 */
static int look_for_zero(void *context, size_t worker, const struct source_block *block,
                         struct error *err) {
    (void)worker;
    const char **path_with_zero = context;
    const uint32_t *labels = block_values(block, 0);
    bool has_one = false;
    for (size_t i = 0; labels && i < block->rows; i++) {
        if (labels[i] == LABEL_ZERO) *path_with_zero = block->path;
        has_one |= labels[i] == LABEL_ONE;
    }
    return has_one && !*path_with_zero ? 0 : error_set(err, -ECANCELED, "the search has ended");
}

/* This is a reading of its own, so that nothing about such a column can make a load fail. */
static int warn_of_zeros_in(const struct index_job *job, const char *name, struct error *err) {
    struct source_column column = labels_column(name);
    column.encode = encode_any;
    struct report unheard;
    report_init(&unheard, NULL);
    struct source_request request = kind_request(job, &column, 1, "");
    request.report = &unheard;
    request.threads = 1; /* each thread would hold a block, and the first block mostly decides */

    const char *path_with_zero = NULL;
    struct source_sink sink = {.context = &path_with_zero, .commit = look_for_zero};
    struct source_totals totals = {0};
    int rc = source_read(&request, &job->files[SPLIT_TRAIN], &sink, &totals, err);
    report_free(&unheard);
    if (path_with_zero)
        report_warn_once(job->report, "unread label",
                         "%s: the column '%s' has rows of 0, and they count as positives; set "
                         "label: %s to leave them out",
                         path_with_zero, name, name);
    return rc == -ENOMEM ? rc : 0;
}

static bool has_other_use(const struct interactions_settings *settings, const char *name) {
    const char *named[] = {settings->user, settings->item, settings->time, settings->rating};
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (named[i] && span_spells(span_of(named[i]), name)) return true;
    return false;
}

int labels_warn_if_unread(const struct index_job *job, struct error *err) {
    static const char *const usual_names[] = {"label", "click"};
    if (source_files_piped(job->files)) return 0; /* a pipe cannot be read again */
    for (size_t i = 0; i < COUNT_OF(usual_names); i++)
        if (!has_other_use(job->settings, usual_names[i]))
            TRY(warn_of_zeros_in(job, usual_names[i], err));
    return 0;
}
