#include "kinds/pairs/ready/unread_label.h"

#include "kinds/pairs/corpus.h"

/* Ends the reading after the first block. */
static int look_for_difference(void *context, size_t worker, const struct source_block *block,
                               struct error *err) {
    (void)worker;
    const char **path_with_labels = context;
    const struct span *labels = block_values(block, 0);
    for (size_t i = 1; labels && i < block->rows; i++) {
        bool is_same = labels[i].size == labels[0].size &&
                       memcmp(labels[i].data, labels[0].data, labels[0].size) == 0;
        if (!is_same) *path_with_labels = block->path;
    }
    return error_set(err, -ECANCELED, "the search has ended");
}

/* This is a reading of its own, so that nothing about such a column can make a load fail. */
static int warn_of_column(const struct index_job *job, const char *name, struct error *err) {
    struct source_column column = {.key = "label", .name = name, .type = COLUMN_TEXT};
    struct report unheard;
    report_init(&unheard, NULL);
    struct source_request request = corpus_request(job, &column, 1, "");
    request.report = &unheard;
    request.threads = 1;

    const char *path_with_labels = NULL;
    struct source_sink sink = {.context = &path_with_labels, .commit = look_for_difference};
    struct source_totals totals = {0};
    int rc = source_read(&request, &job->files[SPLIT_TRAIN], &sink, &totals, err);
    report_free(&unheard);
    if (path_with_labels)
        report_warn_once(job->report, "unread label",
                         "%s: the column '%s' is not read, so every row counts as a match; if it "
                         "has the labels, set label: %s",
                         path_with_labels, name, name);
    return rc == -ENOMEM ? rc : 0;
}

int warn_of_unread_label(const struct index_job *job, struct error *err) {
    static const char *const usual_names[] = {"label", "score"};
    const struct pairs_settings *settings = job->settings;
    if (settings->label || settings->negative) return 0;
    if (source_files_piped(job->files)) return 0; /* a pipe cannot be read again */
    for (size_t i = 0; i < COUNT_OF(usual_names); i++) {
        struct span name = span_of(usual_names[i]);
        if (span_spells(name, settings->left) || span_spells(name, settings->right)) continue;
        TRY(warn_of_column(job, usual_names[i], err));
    }
    return 0;
}
