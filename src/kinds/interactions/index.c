/* index: from an interactions dataset's files to its arrays and its info. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"
#include "kinds/interactions/indexing/core.h"
#include "kinds/interactions/indexing/reading.h"
#include "kinds/interactions/indexing/side_table.h"
#include "kinds/interactions/indexing/split_sets.h"
#include "kinds/interactions/indexing/test_set.h"
#include "kinds/interactions/indexing/timelines.h"

struct index {
    const struct index_job *job;
    const struct interactions_settings *settings;
    struct interactions_cut cut;
    struct events events;
    struct timelines timelines;
    struct final_ids final_ids;
    struct test_set test_set;
    struct pair *pairs[SPLIT_COUNT];
    uint64_t *event_rows[SPLIT_COUNT]; /* each pair's row in events; NULL without values */
    struct split_sets sets;
    uint32_t *ranks[SPLIT_COUNT]; /* NULL unless the splits overlap in time */
    uint64_t rows[SPLIT_COUNT];
    uint64_t rows_in_path; /* before min_user_items and min_item_users */
    uint64_t cold_users;   /* those without training rows */
    uint64_t cold_rows;    /* theirs, if they are left out */
    uint64_t overlap;      /* the rows of split files that repeat a training pair */
    uint64_t repeats;      /* as in struct timelines */
    bool overlap_in_time;
};

static const struct timeline *timeline_of(const struct index *index, uint32_t user) {
    return &index->timelines.users[id_table_event_id(&index->final_ids.users, user)];
}

static bool is_left_out(const struct index *index, const struct timeline *timeline) {
    return timeline->sizes[SPLIT_TRAIN] == 0 && !index->settings->keep_cold_users;
}

static void count_rows(struct index *index) {
    bool may_overlap =
        index->events.ends[SPLIT_TRAIN] < index->events.count || index->cut.rule == CUT_AT_RANDOM;
    for (uint32_t user = 0; user < index->final_ids.users.count; user++) {
        const struct timeline *timeline = timeline_of(index, user);
        index->cold_users += timeline->sizes[SPLIT_TRAIN] == 0;
        if (is_left_out(index, timeline)) {
            index->cold_rows += timeline_size(timeline);
            continue;
        }
        for (size_t split = 0; split <= SPLIT_TEST; split++)
            index->rows[split] += timeline->sizes[split];
        index->overlap += timeline->overlap;
        if (!may_overlap) continue;
        const uint64_t *entries = index->timelines.entries + timeline->start;
        for (size_t i = 0; i < timeline_size(timeline); i++)
            index->overlap_in_time |= timeline_entry_rank(entries[i]) != i;
    }
}

static int explain_empty(const struct index *index, struct error *err) {
    const struct events *events = &index->events;
    const char *path = index->job->files[SPLIT_TRAIN].items[0].path;
    bool has_rows = events->ends[SPLIT_TRAIN] > 0;
    if (index->test_set.pairs.count && !has_rows)
        return error_set(
            err, -ENODATA,
            "%s: no training rows: test_negatives_path takes them all; check the files", path);
    if (has_rows && index->cut.rule == CUT_BY_TIME)
        return error_set(err, -ENODATA,
                         "%s: no training rows: all are at or after valid_from or test_from; give "
                         "those in the time column's unit, and later",
                         path);
    if (index->rows_in_path && index->settings->min_item_users > 1)
        return error_set(err, -ENODATA,
                         "%s: no training rows: none are left once every user has min_user_items "
                         "and every item min_item_users; lower those",
                         path);
    if (index->rows_in_path)
        return error_set(err, -ENODATA,
                         "%s: no training rows: no user in it has min_user_items (%" PRId64
                         ") distinct items; lower that",
                         path, index->settings->min_user_items);
    if (events->zero_labels)
        return error_set(err, -ENODATA,
                         "%s: no training rows: no label is 1; check the key 'label'", path);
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

static int allocate_split(struct index *index, enum split split, struct error *err) {
    uint64_t rows = index->rows[split];
    index->pairs[split] = array_zeroed(rows, sizeof(struct pair));
    if (!index->pairs[split]) return error_memory(err);
    if (index->overlap_in_time) {
        index->ranks[split] = array_zeroed(rows, sizeof(uint32_t));
        if (!index->ranks[split]) return error_memory(err);
    }
    if (!index->timelines.rows) return 0;
    index->event_rows[split] = array_zeroed(rows, sizeof(uint64_t));
    return index->event_rows[split] ? 0 : error_memory(err);
}

static int gather_pairs(struct index *index, struct error *err) {
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        TRY(allocate_split(index, split, err));
    size_t next[SPLIT_COUNT] = {0};
    for (uint32_t user = 0; user < index->final_ids.users.count; user++) {
        const struct timeline *timeline = timeline_of(index, user);
        if (is_left_out(index, timeline)) continue;
        const uint64_t *entry = index->timelines.entries + timeline->start;
        for (size_t split = 0; split <= SPLIT_TEST; split++) {
            for (size_t i = 0; i < timeline->sizes[split]; i++, entry++) {
                size_t at = next[split]++;
                uint32_t item =
                    id_table_final_id(&index->final_ids.items, timeline_entry_item(*entry));
                index->pairs[split][at] = (struct pair){.row = user, .column = item};
                if (index->ranks[split]) index->ranks[split][at] = timeline_entry_rank(*entry);
                if (index->event_rows[split])
                    index->event_rows[split][at] =
                        index->timelines.rows[entry - index->timelines.entries];
            }
        }
    }
    return 0;
}

static int write_lookup(const struct index *index, const char *name, const struct numbering *names,
                        const struct id_table *table, struct error *err) {
    return lookup_write(index->job, name,
                        (struct lookup_entries){.strings = &names->ids,
                                                .count = table->count,
                                                .order = table->event_ids.data},
                        err);
}

static int write_values(struct index *index, enum split split, struct error *err) {
    struct events *events = &index->events;
    store_writer_t *writer = index->job->writer;
    const uint64_t *rows = index->event_rows[split];
    const size_t *numbers = events->value_numbers.data;
    for (uint64_t i = 0; i < index->rows[split]; i++)
        TRY(field_rows_append(&events->values, numbers[rows[i]], err));
    TRY(store_writer_end(writer, split_names[split], "values", STORE_CANONICAL, err));
    if (events->untimed) return 0;

    for (uint64_t i = 0; i < index->rows[split]; i++) {
        struct timestamp time = events_time(events, rows[i]);
        double seconds = (double)time.whole + time.billionths / 1e9;
        TRY(store_writer_append(writer, &seconds, sizeof seconds, err));
    }
    return store_writer_end(writer, split_names[split], "times", STORE_CANONICAL, err);
}

static int write_fields(const struct index *index, struct error *err) {
    const struct events *events = &index->events;
    const struct id_table *ids[] = {
        [SIDE_USER] = &index->final_ids.users, [SIDE_ITEM] = &index->final_ids.items};
    const struct strtab *names[] = {
        [SIDE_USER] = &events->user_ids.ids, [SIDE_ITEM] = &events->item_ids.ids};
    for (size_t side = 0; side < SIDE_TABLES; side++) {
        const json_t *map = index->settings->side_tables[side];
        if (map)
            TRY(side_table_write(&side_tables[side], map, ids[side], names[side], index->job, err));
    }
    if (!interactions_has_values(index->settings)) return 0;
    return field_rows_describe(&events->values, "event", "values", "", err);
}

static int write_split(struct index *index, enum split split, struct error *err) {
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
    if (index->event_rows[split]) TRY(write_values(index, split, err));
    return split_sets_write(&index->sets, split, err);
}

/* Whether a part is over 1% of a whole. */
static bool is_notable(uint64_t part, uint64_t whole) {
    return part * 100 > whole;
}

static void warn_of_dropped_rows(const struct index *index) {
    struct report *report = index->job->report;
    if (index->overlap)
        report_note(report, LOG_WARNING,
                    "%" PRIu64 " rows of valid_path or test_path repeat a training %s; they are "
                    "left out of evaluation",
                    index->overlap, index->settings->repeats == REPEATS_KEEP ? "event" : "pair");
    uint64_t rows = index->events.ends[SPLIT_TRAIN];
    if (index->settings->repeats == REPEATS_KEEP && index->events.untimed &&
        index->events.count > rows)
        report_note(
            report, LOG_WARNING,
            "some files have no times, so an event that is in two splits cannot be told from "
            "a repeat, and stays in both; give all files a time column");
    if (index->settings->repeats == OPTION_UNSET && is_notable(index->repeats, rows))
        report_note(
            report, LOG_WARNING,
            "%" PRIu64 " of %" PRIu64 " rows repeat an earlier item of their user, and are "
            "left out; set repeats: keep to serve every event, or first or last to choose one",
            index->repeats, rows);
    uint64_t held_out = index->cold_rows + index->rows[SPLIT_VALID] + index->rows[SPLIT_TEST];
    if (index->cold_rows)
        report_note(report, is_notable(index->cold_rows, held_out) ? LOG_WARNING : LOG_INFO,
                    "%" PRIu64 " of %" PRIu64 " held-out rows are left out of evaluation, as their "
                    "users have no training rows; set keep_cold_users: true to evaluate them",
                    index->cold_rows, held_out);
}

static int describe(const struct index *index, struct error *err) {
    const struct {
        const char *name;
        uint64_t value;
    } counts[] = {
        {"num_users", index->final_ids.users.count},
        {"num_items", index->final_ids.items.count},
        {"cold_users", index->cold_users},
        {"saturated_users", index->sets.saturated_users},
        {"bad_rows", index->events.totals.bad_rows},
        {"overlap", index->overlap},
        {"repeats", index->repeats},
        {"cold_rows", index->cold_rows},
        {"absent_items", index->sets.absent_items},
    };
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        TRY(kind_add_info(index->job,
                          json_pack("{sI}", counts[i].name, (json_int_t)counts[i].value), err));
    return 0;
}

static int write_all(struct index *index, struct error *err) {
    TRY(write_lookup(index, "user", &index->events.user_ids, &index->final_ids.users, err));
    TRY(write_lookup(index, "item", &index->events.item_ids, &index->final_ids.items, err));
    index->sets = (struct split_sets){.job = index->job,
                                      .final_ids = &index->final_ids,
                                      .pairs = index->pairs,
                                      .rows = index->rows};
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        TRY(write_split(index, split, err));
    if (index->settings->label)
        TRY(split_sets_write_logged(&index->sets, &index->events.logged, err));
    TRY(split_sets_write_for_training(&index->sets, err));
    TRY(write_fields(index, err));
    warn_of_dropped_rows(index);
    return describe(index, err);
}

/* A published test set may use the final ids, and moves rows between the splits. */
static int order_rows(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    report_progress(job->report, "ordering by user and time", -1);
    index->rows_in_path = index->events.ends[SPLIT_TRAIN];
    TRY(core_keep(&index->events, index->settings, err));
    TRY(final_ids_finish(&index->final_ids, &index->events, job, err));
    if (index->settings->test_negatives_path && index->final_ids.users.count)
        TRY(test_set_read(&index->test_set, &index->events, &index->final_ids, job, err));
    TRY(timelines_build(&index->timelines, &index->events, &index->cut, job, err));
    index->repeats = index->timelines.repeats;
    return 0;
}

/* Each stage releases what the next does not need, which keeps the peak at 24 bytes a row. */
static int build(struct index *index, struct error *err) {
    const struct index_job *job = index->job;
    const char *culprit;
    TRY(interactions_cut(index->settings, job->source, &index->cut, &culprit, err));
    TRY(final_ids_start(&index->final_ids, &index->events, job, err));
    TRY(reading_run(&index->events, job, &index->cut, err));
    TRY(order_rows(index, err));
    if (!interactions_has_values(index->settings)) events_free_rows(&index->events);
    count_rows(index);
    if (!index->rows[SPLIT_TRAIN]) return explain_empty(index, err);
    TRY(check_expected(index, "users", index->settings->expect_users, index->final_ids.users.count,
                       err));
    TRY(check_expected(index, "items", index->settings->expect_items, index->final_ids.items.count,
                       err));
    TRY(gather_pairs(index, err));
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
        free(index.event_rows[split]);
    }
    return rc;
}
