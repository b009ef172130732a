/* index: from a pairs dataset's corpus to its splits, its arrays and its info. */
#include <stdlib.h>

#include "base/sort.h"
#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"
#include "kinds/pairs/holdout.h"
#include "kinds/pairs/ready/cut.h"
#include "kinds/pairs/ready/splits.h"
#include "kinds/pairs/ready/unread_label.h"
#include "kinds/pairs/vocabulary.h"
#include "kinds/pairs/warnings.h"

struct index {
    const struct index_job *job;
    const struct pairs_settings *settings;
    struct corpus corpus;
    struct vocabulary vocabulary;
    bool is_ready; /* the files have pairs, so the next three fields are of no use */
    struct repeated_rows repeated;
    uint32_t *category_order; /* those that have items, by their numbers in the corpus */
    uint32_t category_count;
    struct groups splits;  /* the items of each */
    uint32_t *numbers;     /* scratch: one for each item, or for each category of the corpus */
    bool cut[SPLIT_COUNT]; /* whether the split is held out of train */
    json_t *unpaired, *longest, *unknown; /* for the info, each with a value for each split */
};

/* Numbers the categories that have items, in the order of their names. With 'labels', all
 * that it lists keep their numbers. */
static int number_categories(struct index *index, struct error *err) {
    struct corpus *corpus = &index->corpus;
    size_t seen = corpus->categories.ids.count;
    index->numbers = array_zeroed(MAX(corpus->count, seen), sizeof *index->numbers);
    index->category_order = array_zeroed(seen, sizeof *index->category_order);
    uint32_t *numbers = index->numbers;
    uint32_t *order = index->category_order;
    if (!numbers || !order) return error_memory(err);
    if (index->settings->labels) {
        for (uint32_t i = 0; i < seen; i++) order[i] = i;
        index->category_count = (uint32_t)seen;
        return 0;
    }

    for (size_t i = 0; i < corpus->count && corpus->items[i].split != SPLIT_INFER; i++) {
        uint32_t category = corpus->items[i].category;
        if (!numbers[category]) order[index->category_count++] = category;
        numbers[category] = 1;
    }
    strtab_sort(&corpus->categories.ids, order, index->category_count);
    warn_about_categories(&corpus->categories.ids, order, index->category_count, index->job);
    for (uint32_t i = 0; i < index->category_count; i++) numbers[order[i]] = i;
    for (size_t i = 0; i < corpus->count; i++)
        corpus->items[i].category = numbers[corpus->items[i].category];
    return 0;
}

static void choose_splits_to_cut(struct index *index) {
    for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++)
        index->cut[split] =
            kind_holds_out(index->job, split, index->settings->fractions[split] != 0, "fraction");
}

/* The two read_ functions fill the corpus with items that have their splits and categories. */

static int read_categorized(struct index *index, struct error *err) {
    TRY(categorized_read(&index->corpus, &index->repeated, index->job, err));
    report_progress(index->job->report, "counting words and writing the index", -1);
    TRY(number_categories(index, err));
    choose_splits_to_cut(index);
    warn_about_rows(&index->repeated, index->job);
    return holdout_cut_items(&index->corpus, index->job, index->category_count, index->numbers,
                             index->cut, err);
}

/* It also writes all that concerns the rows. */
static int read_ready(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    struct corpus *corpus = &index->corpus;
    TRY(warn_of_unread_label(job, err));
    choose_splits_to_cut(index);
    struct ready_rows ready = {0};
    int rc = ready_rows_read(&ready, corpus, job, err);
    if (!rc) report_progress(job->report, "joining rows and writing the index", -1);
    if (!rc) rc = ready_cut(&ready, corpus, job, index->cut, err);
    if (!rc) rc = ready_write_splits(&ready, corpus, job, index->cut, err);
    ready_rows_free(&ready);
    TRY(rc);
    index->numbers = array_zeroed(corpus->count, sizeof *index->numbers);
    return index->numbers ? 0 : error_memory(err);
}

static int divide_items(struct index *index, struct error *err) {
    const struct corpus *corpus = &index->corpus;
    for (size_t i = 0; i < corpus->count; i++) index->numbers[i] = corpus->items[i].split;
    return sort_groups(&index->splits, index->numbers, 1, corpus->count, SPLIT_COUNT, err);
}

static int set_for_split(json_t *by_split, enum split split, json_t *value, struct error *err) {
    return json_object_set_new(by_split, split_names[split], value) < 0 ? error_memory(err) : 0;
}

static int write_tokens(const struct index *index, const struct item *item, struct error *err) {
    store_writer_t *writer = index->job->writer;
    struct span leading = index->vocabulary.leading;
    struct span trailing = index->vocabulary.trailing;
    const uint32_t *tokens = corpus_tokens(&index->corpus, item);
    if (leading.size) TRY(store_writer_append(writer, leading.data, leading.size, err));
    TRY(store_writer_append(writer, tokens, item->length * sizeof *tokens, err));
    if (trailing.size) TRY(store_writer_append(writer, trailing.data, trailing.size, err));
    return 0;
}

static int write_texts(const struct index *index, enum split split, const uint32_t *places,
                       size_t count, struct error *err) {
    store_writer_t *writer = index->job->writer;
    const struct vocabulary *vocabulary = &index->vocabulary;
    enum store_role role = split == SPLIT_INFER ? STORE_INFER : STORE_CANONICAL;
    const struct item *items = index->corpus.items;
    uint64_t specials = (vocabulary->leading.size + vocabulary->trailing.size) / sizeof(uint32_t);
    uint64_t total = 0;
    uint64_t longest = 0;
    uint64_t unknown = 0;
    for (size_t i = 0; i <= count; i++) {
        TRY(store_writer_append(writer, &total, sizeof total, err));
        if (i < count) total += items[places[i]].length + specials;
    }
    TRY(store_writer_end(writer, split_names[split], "starts", role, err));
    for (size_t i = 0; i < count; i++) {
        const struct item *item = &items[places[i]];
        const uint32_t *tokens = corpus_tokens(&index->corpus, item);
        longest = MAX(longest, item->length + specials);
        for (size_t j = 0; j < item->length; j++) unknown += tokens[j] == vocabulary->unknown_id;
        TRY(write_tokens(index, item, err));
    }
    TRY(store_writer_end(writer, split_names[split], "tokens", role, err));
    TRY(set_for_split(index->longest, split, json_integer((json_int_t)longest), err));
    double unknown_share = (double)unknown / (double)(total - count * specials);
    return set_for_split(index->unknown, split, json_real(unknown_share), err);
}

static int write_groups(const struct index *index, enum split split, const struct groups *groups,
                        uint32_t count, struct error *err) {
    store_writer_t *writer = index->job->writer;
    uint32_t usable = 0;
    uint32_t unpaired = 0;
    for (size_t i = 0; i < index->category_count; i++) {
        struct pairs_group group = {groups->starts[i], groups->starts[i + 1] - groups->starts[i]};
        unpaired += group.size == 1;
        usable += group.size > 1;
        if (group.size > 1) TRY(store_writer_append(writer, &group, sizeof group, err));
    }
    TRY(store_writer_end(writer, split_names[split], "groups", STORE_DERIVED, err));
    if (usable < 2)
        report_note(index->job->report, LOG_WARNING,
                    "the %s split cannot be paired, as fewer than two categories have two items in "
                    "it; it cannot serve shape=\"pairs\"",
                    split_names[split]);
    TRY(set_for_split(index->unpaired, split, json_integer(usable < 2 ? count : unpaired), err));
    return store_writer_add(writer, split_names[split], "members", STORE_DERIVED, groups->places,
                            count * sizeof *groups->places, err);
}

static int write_split(const struct index *index, enum split split, struct error *err) {
    const uint32_t *places = index->splits.places + index->splits.starts[split];
    uint32_t count = index->splits.starts[split + 1] - index->splits.starts[split];
    if (!index->cut[split] && !index->job->files[split].count) return 0;
    if (!index->is_ready) TRY(kind_add_split(index->job, split, count, err));
    if (!count) return 0;
    TRY(write_texts(index, split, places, count, err));
    if (split == SPLIT_INFER) return 0;
    uint32_t *categories = index->numbers;
    for (size_t i = 0; i < count; i++) categories[i] = index->corpus.items[places[i]].category;
    TRY(store_writer_add(index->job->writer, split_names[split], "categories", STORE_CANONICAL,
                         categories, count * sizeof *categories, err));
    if (index->is_ready) return 0;
    struct groups groups;
    int rc = sort_groups(&groups, categories, 1, count, index->category_count, err);
    if (!rc) rc = write_groups(index, split, &groups, count, err);
    groups_free(&groups);
    return rc;
}

static int write_lookups(const struct index *index, struct error *err) {
    const struct corpus *corpus = &index->corpus;
    size_t labelled = index->splits.starts[SPLIT_INFER];
    for (size_t i = 0; i < corpus->count; i++)
        index->numbers[i] = corpus->items[index->splits.places[i]].name;
    struct lookup_entries categories = {.strings = &corpus->categories.ids,
                                        .count = index->category_count,
                                        .order = index->category_order};
    struct lookup_entries items = {.strings = &corpus->names,
                                   .count = labelled,
                                   .order = index->numbers,
                                   .infer_count = corpus->count - labelled};
    TRY(vocabulary_write(&index->vocabulary, index->job, err));
    if (!index->is_ready) TRY(lookup_write(index->job, "category", categories, err));
    return lookup_write(index->job, "item", items, err);
}

static int describe(const struct index *index, struct error *err) {
    const struct corpus *corpus = &index->corpus;
    warn_about_vocabulary(json_real_value(json_object_get(index->unknown, "train")), index->job);
    // clang-format off
    TRY(kind_add_info(index->job, json_pack("{sI sO sO sI sI}",
                                            "num_items", (json_int_t)corpus->count,
                                            "longest", index->longest,
                                            "unknown", index->unknown,
                                            "empty_texts", (json_int_t)corpus->empty,
                                            "bad_rows", (json_int_t)corpus->totals.bad_rows), err));
    if (index->is_ready)
        return kind_add_info(index->job, json_pack("{sO*}", "labels", index->settings->labels), err);
    return kind_add_info(index->job, json_pack("{sI sO sI sI}",
                                               "num_categories", (json_int_t)index->category_count,
                                               "unpaired_items", index->unpaired,
                                               "repeats", (json_int_t)index->repeated.repeats,
                                               "overlap", (json_int_t)index->repeated.overlap), err);
    // clang-format on
}

static int build(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    TRY(vocabulary_open(&index->vocabulary, job, err));
    TRY(index->is_ready ? read_ready(index, err) : read_categorized(index, err));
    TRY(divide_items(index, err));
    TRY(warn_about_corpus(&index->corpus, job, err));
    TRY(vocabulary_apply(&index->vocabulary, &index->corpus, job, err));
    TRY(write_lookups(index, err));
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        TRY(write_split(index, split, err));
    return describe(index, err);
}

int pairs_index(const struct index_job *job, struct error *err) {
    const struct pairs_settings *settings = job->settings;
    struct index index = {.job = job,
                          .settings = settings,
                          .is_ready = settings->left != NULL,
                          .unpaired = json_object(),
                          .longest = json_object(),
                          .unknown = json_object()};
    int rc = build(&index, err);
    corpus_free(&index.corpus);
    vocabulary_free(&index.vocabulary);
    groups_free(&index.splits);
    free(index.category_order);
    free(index.numbers);
    json_decref(index.unpaired);
    json_decref(index.longest);
    json_decref(index.unknown);
    return rc;
}
