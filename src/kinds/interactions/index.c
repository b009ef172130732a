/* index: from an interactions dataset's files to its arrays and its info. */
#include <inttypes.h>
#include <stdlib.h>

#include "kinds/interactions/histories.h"
#include "kinds/stored.h"

struct index {
    const struct kind_indexing *job;
    const struct interactions_keys *keys;
    struct interactions_cut cut;
    struct events events;
    struct histories histories;
    /* The users and items that stay, by their numbers in events, in order of first appearance. */
    uint32_t *users, *items;
    uint32_t user_count, item_count;
    uint32_t *item_numbers; /* 1 + the place in items, or 0 */
    struct pair *pairs[SPLIT_COUNT];
    uint64_t rows[SPLIT_COUNT], cold_users, overlap;
    struct array saturated; /* struct saturated_user */
};

static bool stays(const struct index *index, uint32_t user) {
    return history_size(&index->histories.users[user]) >= (uint64_t)index->keys->min_user_items;
}

/* Dropping a user can move an item's first appearance, so the items are numbered again. */
static int renumber(struct index *index, struct error *err) {
    const struct events *events = &index->events;
    size_t user_count = events->user_ids.ids.count, item_count = events->item_ids.ids.count;
    index->users = array_zeroed(user_count, sizeof *index->users);
    index->items = array_zeroed(item_count, sizeof *index->items);
    index->item_numbers = array_zeroed(item_count, sizeof *index->item_numbers);
    if (!index->users || !index->items || !index->item_numbers) return error_memory(err);
    for (uint32_t user = 0; user < user_count; user++)
        if (stays(index, user)) index->users[index->user_count++] = user;
    const uint32_t *users = events->users.data, *items = events->items.data;
    for (size_t row = 0; row < events->count && index->item_count < item_count; row++) {
        if (index->item_numbers[items[row]] || !stays(index, users[row])) continue;
        index->items[index->item_count++] = items[row];
        index->item_numbers[items[row]] = index->item_count;
    }
    return 0;
}

static int count_rows(struct index *index, struct error *err) {
    for (size_t user = 0; user < index->user_count; user++) {
        const struct history *history = &index->histories.users[index->users[user]];
        uint64_t before = index->rows[SPLIT_TRAIN];
        if (!history->sizes[SPLIT_TRAIN]) {
            index->cold_users++;
            continue;
        }
        for (size_t split = 0; split < SPLIT_COUNT; split++)
            index->rows[split] += history->sizes[split];
        index->overlap += history->overlap;
        if (history->sizes[SPLIT_TRAIN] < index->item_count) continue;
        size_t earlier = index->saturated.size / sizeof(struct saturated_user);
        struct saturated_user saturated = {before, before - earlier * index->item_count};
        TRY(array_append(&index->saturated, &saturated, sizeof saturated, err));
    }
    return 0;
}

static int explain_empty(const struct index *index, struct error *err) {
    const struct events *events = &index->events;
    const char *path = index->job->files[SPLIT_TRAIN].items[0].path;
    bool had_rows = events->ends[SPLIT_TRAIN];
    if (had_rows && index->user_count && index->cut.by_time)
        return error_set(err, -ENODATA,
                         "%s: no training rows: all are at or after valid_from or test_from; give "
                         "those in the time column's unit, and later",
                         path);
    if (had_rows)
        return error_set(err, -ENODATA,
                         "%s: no training rows: no user in it has min_user_items (%" PRId64
                         ") distinct items; lower that",
                         path, index->keys->min_user_items);
    if (events->low_rated)
        return error_set(err, -ENODATA,
                         "%s: no training rows: all are rated below min_rating (%g); lower that",
                         path, index->keys->min_rating);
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
    struct pair *next[SPLIT_COUNT];
    for (size_t split = 0; split < SPLIT_COUNT; split++)
        if (!(next[split] = index->pairs[split] =
                  array_zeroed(index->rows[split], sizeof(struct pair))))
            return error_memory(err);
    for (uint32_t user = 0; user < index->user_count; user++) {
        const struct history *history = &index->histories.users[index->users[user]];
        const uint64_t *entry = index->histories.entries + history->start;
        for (size_t split = 0; split < SPLIT_COUNT && history->sizes[SPLIT_TRAIN]; split++)
            for (size_t i = 0; i < history->sizes[split]; i++)
                *next[split]++ = (struct pair){user, index->item_numbers[*entry++] - 1};
    }
    return 0;
}

static int write_split(const struct index *index, enum split split, struct error *err) {
    const struct kind_indexing *job = index->job;
    const char *name = split_names[split];
    uint64_t rows = index->rows[split];
    if (!index->cut.cuts[split] && !job->files[split].count) return 0;
    TRY(kind_count_rows(job, split, rows, err));
    if (!rows) return 0;
    TRY(store_writer_add(job->writer, name, "pairs", STORE_CANONICAL, index->pairs[split],
                         rows * sizeof(struct pair), err));
    struct pairset shape = {.rows = index->user_count, .columns = index->item_count};
    return stored_build_pairset(job, name, shape, index->pairs[split], rows, split == SPLIT_TRAIN,
                                err);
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
        json_pack("{sIsIsIsIsIsI}", "num_users", (json_int_t)index->user_count, "num_items",
                  (json_int_t)index->item_count, "cold_users", (json_int_t)index->cold_users,
                  "saturated_users",
                  (json_int_t)(index->saturated.size / sizeof(struct saturated_user)), "bad_rows",
                  (json_int_t)index->events.totals.bad_rows, "overlap", (json_int_t)index->overlap);
    return kind_describe(index->job, fields, err);
}

/* Each stage releases what the next does not need, which keeps the peak at 24 bytes a row. */
static int build(struct index *index, struct error *err) {
    const struct kind_indexing *job = index->job;
    const char *culprit;
    TRY(interactions_cut(index->keys, job->source, &index->cut, &culprit, err));
    TRY(events_read(&index->events, job, &index->cut, err));

    report_progress(job->report, "ordering by user and time", -1);
    TRY(histories_build(&index->histories, &index->events, &index->cut, job->threads, err));
    TRY(renumber(index, err));
    events_free_rows(&index->events);
    TRY(count_rows(index, err));
    if (!index->rows[SPLIT_TRAIN]) return explain_empty(index, err);
    TRY(check_expected(index, "users", index->keys->expect_users, index->user_count, err));
    TRY(check_expected(index, "items", index->keys->expect_items, index->item_count, err));
    TRY(gather_pairs(index, err));
    histories_free(&index->histories);

    report_progress(job->report, "writing the index", -1);
    TRY(stored_write_lookup(job, "user",
                            (struct lookup_entries){&index->events.user_ids.ids, index->user_count,
                                                    .order = index->users},
                            err));
    TRY(stored_write_lookup(job, "item",
                            (struct lookup_entries){&index->events.item_ids.ids, index->item_count,
                                                    .order = index->items},
                            err));
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        TRY(write_split(index, split, err));
    TRY(store_writer_add(job->writer, "train", "saturated", STORE_DERIVED, index->saturated.data,
                         index->saturated.size, err));
    return describe(index, err);
}

int interactions_index(const struct kind_indexing *job, struct error *err) {
    struct index index = {.job = job, .keys = job->keys};
    int rc = build(&index, err);
    events_free(&index.events);
    histories_free(&index.histories);
    free(index.users);
    free(index.items);
    free(index.item_numbers);
    for (size_t split = 0; split < SPLIT_COUNT; split++) free(index.pairs[split]);
    array_free(&index.saturated);
    return rc;
}
