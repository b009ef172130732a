#include "kinds/pairs/warnings.h"

#include <inttypes.h>

#include "base/hash.h"
#include "kinds/common/indexing.h"
#include "kinds/common/overlap.h"

/* Items of valid and test that differ from a training item only in what tokenizing drops. */
static int count_lookalikes(const struct corpus *corpus, const struct index_job *job,
                            uint64_t *count, struct error *err) {
    const struct item *item = corpus->items;
    const struct item *end = item + corpus->count;
    while (item < end && item->split == SPLIT_TRAIN) item++;
    if (item == end || item->split == SPLIT_INFER) return 0;
    struct overlap overlap = {0};
    int rc = 0;
    for (item = corpus->items; !rc && item < end && item->split != SPLIT_INFER; item++) {
        if (item->repeats_text) continue;
        uint64_t hash = hash64(corpus_tokens(corpus, item), item->length * sizeof(uint32_t));
        rc = overlap_add(&overlap, job, item->split, &hash, 1, err);
    }
    if (!rc) rc = overlap_count(&overlap, count, err);
    overlap_free(&overlap);
    return rc;
}

static void note_count(const struct index_job *job, enum log_level level, uint64_t count,
                       const char *what) {
    if (count) report_note(job->report, level, "%" PRIu64 " %s", count, what);
}

int warn_about_corpus(const struct corpus *corpus, const struct index_job *job, struct error *err) {
    const struct pairs_settings *settings = job->settings;
    uint64_t lookalikes = 0;
    TRY(count_lookalikes(corpus, job, &lookalikes, err));
    note_count(job, LOG_WARNING, corpus->empty,
               settings->left ? "rows have no token in their left or their right; they are left out"
                              : "rows have no token in their text; they are left out");
    note_count(job, LOG_WARNING, lookalikes,
               "held-out items have the tokens of a training item, and differ only in spacing or "
               "case; they stay, and may flatter the scores");
    return kind_add_info(job, json_pack("{sI}", "lookalikes", (json_int_t)lookalikes), err);
}

void warn_about_rows(const struct repeated_rows *repeated, const struct index_job *job) {
    const struct pairs_settings *settings = job->settings;
    note_count(job, LOG_INFO, repeated->repeats, "rows repeat a text; they are left out");
    note_count(job, LOG_WARNING, repeated->overlap,
               "rows of valid_path or test_path repeat an earlier split's text; they are left out");
    note_count(job, LOG_WARNING, repeated->conflicts,
               "rows give a repeated text another category than its first; they are left out");
    for (size_t i = 0; i < json_array_size(settings->text); i++)
        if (span_spells(span_of(settings->category),
                        json_string_value(json_array_get(settings->text, i))))
            report_note(job->report, LOG_WARNING,
                        "the category is part of the text, which gives the label away; take it "
                        "out of 'text'");
}

void warn_about_vocabulary(double unknown, const struct index_job *job) {
    if (unknown <= 0.5) return;
    const struct pairs_settings *settings = job->settings;
    const char *suspect = "max_words and min_count";
    if (settings->vocab_path)
        suspect = "that vocab_path was made with this tokenizer and lowercase";
    if (job->subwords) suspect = "that the tokenizer is for the language of the texts";
    report_note(job->report, LOG_WARNING, "%.0f%% of the training tokens are unknown; check %s",
                100 * unknown, suspect);
}

void warn_about_categories(const struct strtab *names, const uint32_t *order, size_t count,
                           const struct index_job *job) {
    size_t misplaced = 0; /* the first category that is lower than the one before it */
    int64_t previous = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        struct cell cell = {.type = CELL_TEXT, .text = strtab_get(names, order[i])};
        int64_t number;
        if (!cell_integer(&cell, &number)) return;
        if (number < previous && !misplaced) misplaced = i;
        previous = number;
    }
    if (misplaced)
        report_note(job->report, LOG_WARNING,
                    "the categories are numbers, but get their ids in bytewise order, so '%s' has "
                    "the id %zu; list them in 'labels' to give the order",
                    excerpt(strtab_get(names, order[misplaced])).text, misplaced);
}
