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
        uint64_t hash = hash64(corpus_tokens(corpus, item), item->length * sizeof(uint32_t));
        rc = overlap_add(&overlap, job, item->split, &hash, 1, err);
    }
    if (!rc) rc = overlap_count(&overlap, count, err);
    overlap_free(&overlap);
    return rc;
}

int warn_about_corpus(const struct corpus *corpus, const struct index_job *job, struct error *err) {
    const struct pairs_settings *settings = job->settings;
    uint64_t lookalikes = 0;
    TRY(count_lookalikes(corpus, job, &lookalikes, err));
    const struct {
        uint64_t count;
        enum log_level level;
        const char *what;
    } notes[] = {
        {corpus->empty, LOG_WARNING, "rows have no token in their text; they are left out"},
        {corpus->repeats, LOG_INFO, "rows repeat a text; they are left out"},
        {corpus->overlap, LOG_WARNING,
         "rows of valid_path or test_path repeat an earlier split's text; they are left out"},
        {corpus->conflicts, LOG_WARNING,
         "rows give a repeated text another category than its first; they are left out"},
        {lookalikes, LOG_WARNING,
         "held-out items have the tokens of a training item, and differ only in spacing or case; "
         "they stay, and may flatter the scores"},
    };
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (notes[i].count)
            report_note(job->report, notes[i].level, "%" PRIu64 " %s", notes[i].count,
                        notes[i].what);
    for (size_t i = 0; i < json_array_size(settings->text); i++)
        if (span_spells(span_of(settings->category),
                        json_string_value(json_array_get(settings->text, i))))
            report_note(job->report, LOG_WARNING,
                        "the category is part of the text, which gives the label away; take it "
                        "out of 'text'");
    return kind_add_info(job, json_pack("{sI}", "lookalikes", (json_int_t)lookalikes), err);
}

void warn_about_vocabulary(double unknown, const struct index_job *job) {
    if (unknown > 0.5)
        report_note(job->report, LOG_WARNING, "%.0f%% of the training tokens are unknown; check %s",
                    100 * unknown,
                    ((const struct pairs_settings *)job->settings)->vocab_path
                        ? "that vocab_path was made with this tokenizer and lowercase"
                        : "max_words and min_count");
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
