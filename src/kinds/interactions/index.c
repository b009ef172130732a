/* index: from an interactions dataset's files to its arrays and its info. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"
#include "kinds/common/pairset_file.h"
#include "kinds/interactions/test_set.h"

struct index {
    const struct index_job *job;
    const struct interactions_settings *settings;
    struct interactions_cut cut;
    struct events events;
    struct timelines timelines;
    struct final_ids final_ids;
    struct test_set test_set;
    struct pair *pairs[SPLIT_COUNT];
    uint32_t *ranks[SPLIT_COUNT]; /* NULL unless the splits overlap in time */
    uint32_t *counts;             /* the training pairs of each item */
    uint64_t rows[SPLIT_COUNT];
    uint64_t cold_users; /* those without training rows */
    uint64_t overlap;    /* the rows of split files that repeat a training pair */
    bool overlap_in_time;
    struct array saturated, exhausted; /* struct saturated_user */
};

/* Returns NULL for a user without training rows, who is left out of every split. */
static const struct timeline *timeline_of(const struct index *index, uint32_t user) {
    uint32_t event_id = id_table_event_id(&index->final_ids.users, user);
    const struct timeline *timeline = &index->timelines.users[event_id];
    return timeline->sizes[SPLIT_TRAIN] && !index->final_ids.dropped[event_id] ? timeline : NULL;
}

static void count_rows(struct index *index) {
    bool split_files = index->events.ends[SPLIT_TRAIN] < index->events.count;
    for (uint32_t user = 0; user < index->final_ids.users.count; user++) {
        const struct timeline *timeline = timeline_of(index, user);
        index->cold_users += !timeline;
        if (!timeline) continue;
        for (size_t split = 0; split <= SPLIT_TEST; split++)
            index->rows[split] += timeline->sizes[split];
        index->overlap += timeline->overlap;
        if (!split_files) continue;
        const uint64_t *entries = index->timelines.entries + timeline->start;
        for (size_t i = 0; i < timeline_size(timeline); i++)
            index->overlap_in_time |= timeline_entry_rank(entries[i]) != i;
    }
}

static int explain_empty(const struct index *index, struct error *err) {
    const struct events *events = &index->events;
    const char *path = index->job->files[SPLIT_TRAIN].items[0].path;
    bool had_rows = events->ends[SPLIT_TRAIN];
    if (index->test_set.pairs.count && !had_rows)
        return error_set(
            err, -ENODATA,
            "%s: no training rows: test_negatives_path takes them all; check the files", path);
    if (had_rows && index->cut.by_time &&
        memchr(index->final_ids.dropped, false, events->user_ids.ids.count))
        return error_set(err, -ENODATA,
                         "%s: no training rows: all are at or after valid_from or test_from; give "
                         "those in the time column's unit, and later",
                         path);
    if (had_rows)
        return error_set(err, -ENODATA,
                         "%s: no training rows: no user in it has min_user_items (%" PRId64
                         ") distinct items; lower that",
                         path, index->settings->min_user_items);
    if (events->low_rated)
        return error_set(err, -ENODATA,
                         "%s: no training rows: all are rated below min_rating (%g); lower that",
                         path, index->settings->min_rating);
    return kind_explain_no_rows(index->job, events->totals.bad_rows, err);
}

static int check_expected(const struct index *index, const char *what, int64_t expected,
                          uint32_t found, struct error *err) {
    if (expected == OPTION_UNSET || expected == found) return 0;
    return error_set(err, -EINVAL,
                     "%s: found %" PRIu32 " %s, but expect_%s is %" PRId64
                     "; check the files and the filters",
                     index->job->files[SPLIT_TRAIN].items[0].path, found, what, what, expected);
}

static int gather_pairs(struct index *index, struct error *err) {
    for (size_t split = 0; split < SPLIT_COUNT; split++) {
        index->pairs[split] = array_zeroed(index->rows[split], sizeof(struct pair));
        if (index->overlap_in_time)
            index->ranks[split] = array_zeroed(index->rows[split], sizeof(uint32_t));
        if (!index->pairs[split] || (index->overlap_in_time && !index->ranks[split]))
            return error_memory(err);
    }
    size_t next[SPLIT_COUNT] = {0};
    for (uint32_t user = 0; user < index->final_ids.users.count; user++) {
        const struct timeline *timeline = timeline_of(index, user);
        if (!timeline) continue;
        const uint64_t *entry = index->timelines.entries + timeline->start;
        for (size_t split = 0; split <= SPLIT_TEST; split++) {
            for (size_t i = 0; i < timeline->sizes[split]; i++, entry++) {
                size_t at = next[split]++;
                uint32_t item =
                    id_table_final_id(&index->final_ids.items, timeline_entry_item(*entry));
                index->pairs[split][at] = (struct pair){.row = user, .column = item};
                if (index->ranks[split]) index->ranks[split][at] = timeline_entry_rank(*entry);
            }
        }
    }
    return 0;
}

/* Lists the users who have this many training items. */
static int list_saturated(const struct index *index, uint32_t size, struct array *list,
                          struct error *err) {
    struct saturated_user next = {0};
    for (uint32_t user = 0; user < index->final_ids.users.count; user++) {
        const struct timeline *timeline = timeline_of(index, user);
        uint32_t pairs = timeline ? timeline->sizes[SPLIT_TRAIN] : 0;
        if (pairs == size) TRY(array_append(list, &next, sizeof next, err));
        next.first_pair += pairs;
        next.unsaturated_before += pairs == size ? 0 : pairs;
    }
    return 0;
}

static int count_item_pairs(struct index *index, struct error *err) {
    uint32_t item_count = index->final_ids.items.count;
    index->counts = array_zeroed(item_count, sizeof *index->counts);
    if (!index->counts) return error_memory(err);
    for (size_t i = 0; i < index->rows[SPLIT_TRAIN]; i++)
        index->counts[index->pairs[SPLIT_TRAIN][i].column]++;

    uint32_t trained_items = 0;
    for (uint32_t item = 0; item < item_count; item++) trained_items += index->counts[item] > 0;
    TRY(list_saturated(index, item_count, &index->saturated, err));
    return list_saturated(index, trained_items, &index->exhausted, err);
}

static int write_lookup(const struct index *index, const char *name, const struct numbering *names,
                        const struct id_table *table, struct error *err) {
    return lookup_write(index->job, name,
                        (struct lookup_entries){.strings = &names->ids,
                                                .count = table->count,
                                                .order = table->event_ids.data},
                        err);
}

static int write_split(const struct index *index, enum split split, struct error *err) {
    const struct index_job *job = index->job;
    const char *name = split_names[split];
    uint64_t rows = index->rows[split];
    bool test_set = split == SPLIT_TEST && index->settings->test_negatives_path;
    if (!index->cut.cuts[split] && !job->files[split].count && !test_set) return 0;
    TRY(kind_add_split(job, split, rows, err));
    if (!rows) return 0;
    TRY(store_writer_add(job->writer, name, "pairs", STORE_CANONICAL, index->pairs[split],
                         rows * sizeof(struct pair), err));
    if (index->ranks[split])
        TRY(store_writer_add(job->writer, name, "ranks", STORE_CANONICAL, index->ranks[split],
                             rows * sizeof(uint32_t), err));
    if (test_set)
        TRY(test_set_write(&index->test_set, &index->final_ids, index->pairs, index->rows, job,
                           err));
    struct pairset shape = {.rows = index->final_ids.users.count,
                            .columns = index->final_ids.items.count};
    return pairset_file_build(job, name, shape, index->pairs[split], rows, split == SPLIT_TRAIN,
                              err);
}

static int write_user_runs(const struct index *index, struct error *err) {
    store_writer_t *writer = index->job->writer;
    const struct pair *pairs = index->pairs[SPLIT_TRAIN];
    uint64_t rows = index->rows[SPLIT_TRAIN];
    size_t size = divide_up(rows, RUN_INDEX_PLACES) * sizeof(struct run_index);
    struct run_index *runs = array_zeroed(size, 1);
    if (!runs) return error_memory(err);

    int rc = 0;
    uint32_t run = 0;
    for (uint64_t first = 0; !rc && first < rows; run++) {
        uint32_t user = pairs[first].row;
        uint64_t end = first;
        while (end < rows && pairs[end].row == user) end++;
        run_index_enter(runs, run, first, end - first);
        if (index->cold_users) rc = store_writer_append(writer, &user, sizeof user, err);
        first = end;
    }
    if (!rc && index->cold_users)
        rc = store_writer_end(writer, "train", "users", STORE_DERIVED, err);
    if (!rc) rc = store_writer_add(writer, "train", "owners", STORE_DERIVED, runs, size, err);
    free(runs);
    return rc;
}

static int describe(const struct index *index, struct error *err) {
    struct report *report = index->job->report;
    if (index->overlap)
        report_note(report, LOG_WARNING,
                    "%" PRIu64 " rows of valid_path or test_path repeat a training pair; they are "
                    "left out of evaluation",
                    index->overlap);
    if (index->cold_users)
        report_note(report, LOG_INFO,
                    "%" PRIu64 " users have no training rows and are left out of evaluation",
                    index->cold_users);
    json_t *fields =
        json_pack("{sIsIsIsIsIsI}", "num_users", (json_int_t)index->final_ids.users.count,
                  "num_items", (json_int_t)index->final_ids.items.count, "cold_users",
                  (json_int_t)index->cold_users, "saturated_users",
                  (json_int_t)(index->saturated.size / sizeof(struct saturated_user)), "bad_rows",
                  (json_int_t)index->events.totals.bad_rows, "overlap", (json_int_t)index->overlap);
    return kind_add_info(index->job, fields, err);
}

static int write_all(const struct index *index, struct error *err) {
    store_writer_t *writer = index->job->writer;
    TRY(write_lookup(index, "user", &index->events.user_ids, &index->final_ids.users, err));
    TRY(write_lookup(index, "item", &index->events.item_ids, &index->final_ids.items, err));
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        TRY(write_split(index, split, err));
    TRY(store_writer_add(writer, "train", "counts", STORE_DERIVED, index->counts,
                         index->final_ids.items.count * sizeof *index->counts, err));
    TRY(store_writer_add(writer, "train", "saturated", STORE_DERIVED, index->saturated.data,
                         index->saturated.size, err));
    TRY(store_writer_add(writer, "train", "exhausted", STORE_DERIVED, index->exhausted.data,
                         index->exhausted.size, err));
    TRY(write_user_runs(index, err));
    return describe(index, err);
}

/* A published test set may use the final ids, which depend on the timelines. It then moves rows
 * between the splits, so the timelines are built a second time. */
static int order_rows(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    report_progress(job->report, "ordering by user and time", -1);
    TRY(timelines_build(&index->timelines, &index->events, &index->cut, job->threads, err));
    TRY(final_ids_finish(&index->final_ids, &index->events, &index->timelines, job, err));
    if (!index->settings->test_negatives_path || !index->final_ids.users.count) return 0;
    timelines_free(&index->timelines);
    TRY(test_set_read(&index->test_set, &index->events, &index->final_ids, job, err));
    return timelines_build(&index->timelines, &index->events, &index->cut, job->threads, err);
}

/* Each stage releases what the next does not need, which keeps the peak at 24 bytes a row. */
static int build(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    const char *culprit;
    TRY(interactions_cut(index->settings, job->source, &index->cut, &culprit, err));
    TRY(final_ids_start(&index->final_ids, &index->events, job, err));
    TRY(events_read(&index->events, job, &index->cut, err));
    TRY(order_rows(index, err));
    events_free_rows(&index->events);
    count_rows(index);
    if (!index->rows[SPLIT_TRAIN]) return explain_empty(index, err);
    TRY(check_expected(index, "users", index->settings->expect_users, index->final_ids.users.count,
                       err));
    TRY(check_expected(index, "items", index->settings->expect_items, index->final_ids.items.count,
                       err));
    TRY(gather_pairs(index, err));
    TRY(count_item_pairs(index, err));
    timelines_free(&index->timelines);
    report_progress(job->report, "writing the index", -1);
    return write_all(index, err);
}

int interactions_index(const struct index_job *job, struct error *err) {
    struct index index = {.job = job, .settings = job->settings};
    int rc = build(&index, err);
    events_free(&index.events);
    timelines_free(&index.timelines);
    final_ids_free(&index.final_ids);
    test_set_free(&index.test_set);
    for (size_t split = 0; split < SPLIT_COUNT; split++) {
        free(index.pairs[split]);
        free(index.ranks[split]);
    }
    free(index.counts);
    array_free(&index.saturated);
    array_free(&index.exhausted);
    return rc;
}
