#include "kinds/interactions/timelines.h"

#include <assert.h>
#include <stdlib.h>

#include "base/sort.h"

/* A worker's memory, which it reuses from one user to the next. */
struct scratch {
    struct array records;
    uint8_t *placements; /* an enum placement for each item, for the user in hand */
};

enum placement { NOT_PLACED, PLACED_IN_TRAIN, PLACED_IN_EVALUATION };

struct build {
    struct timelines *timelines;
    const struct events *events;
    const struct interactions_cut *cut;
    struct scratch scratch[THREAD_LIMIT];
};

/* One user's distinct items in each split, in order of time. A record's key is the item, and its
 * value the row. The timeline has the sizes. */
struct split_records {
    const struct keyed *of[SPLIT_COUNT];
};

static uint64_t make_entry(uint64_t rank, uint64_t item) {
    return rank << 32 | item;
}

/* Lists each user's rows in entries, in file order, with a counting sort. */
static void group_rows(struct timelines *timelines, const struct events *events) {
    const uint32_t *users = events->users.data;
    struct timeline *by_user = timelines->users;
    for (size_t row = 0; row < events->count; row++) by_user[users[row]].start++;
    for (size_t user = 0; user < events->user_ids.ids.count; user++)
        by_user[user + 1].start += by_user[user].start;
    /* Each start is now its user's end, and moves back to the true start as the rows go in. */
    for (size_t row = events->count; row-- > 0;) {
        struct timeline *timeline = &by_user[users[row]];
        timeline->start--;
        timelines->entries[timeline->start] = row;
    }
}

/* Puts the rows in the values of records, by time and then in file order. The sort is stable, so
 * it can go by the fraction of the time first and by its whole part second. */
static void sort_by_time(const struct events *events, const uint64_t *rows, size_t count,
                         struct keyed *records) {
    for (size_t i = 0; i < count; i++)
        records[i] =
            (struct keyed){.key = events_time(events, rows[i]).billionths, .value = rows[i]};
    if (events->billionths.size) sort_keyed(records, count);

    const uint64_t sign_bit = UINT64_C(1) << 63; /* flipping it makes negative times sort first */
    for (size_t i = 0; i < count; i++)
        records[i].key = (uint64_t)events_time(events, records[i].value).whole ^ sign_bit;
    sort_keyed(records, count);
}

/* How many of the last of count records, which are in order of time, go to a split. */
static size_t count_held_out(const struct build *build, enum split split,
                             const struct keyed *records, size_t count) {
    const struct interactions_cut *cut = build->cut;
    if (!cut->cuts[split]) return 0;
    if (!cut->by_time) return count > 1 ? 1 : 0; /* a user's only item stays in train */
    size_t earlier = count;
    while (earlier > 0) {
        struct timestamp time = events_time(build->events, records[earlier - 1].value);
        if (timestamp_before(time, cut->from[split])) break;
        earlier--;
    }
    return count - earlier;
}

/* Divides the records that came from the files of 'path' among the splits. */
static void hold_out(const struct build *build, uint8_t *placements, struct timeline *timeline,
                     struct split_records *splits) {
    const struct keyed *records = splits->of[SPLIT_TRAIN];
    size_t all = timeline->sizes[SPLIT_TRAIN];
    size_t left = all;
    for (enum split split = SPLIT_TEST; split > SPLIT_TRAIN; split--) {
        size_t taken = count_held_out(build, split, records, left);
        left -= taken;
        timeline->sizes[split] = (uint32_t)taken;
        splits->of[split] = records + left;
    }
    timeline->sizes[SPLIT_TRAIN] = (uint32_t)left;
    for (size_t i = left; i < all; i++) placements[records[i].key] = PLACED_IN_EVALUATION;
}

/* Sets each record's key to its item, keeps only the first record of each item that is in no split
 * yet, and returns how many were kept. */
static size_t keep_new_items(const struct build *build, uint8_t *placements, enum split split,
                             struct keyed *records, size_t count, struct timeline *timeline) {
    const uint32_t *items = build->events->items.data;
    for (size_t i = 0; i < count; i++) records[i].key = items[records[i].value];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t *placement = &placements[records[i].key];
        timeline->overlap += split != SPLIT_TRAIN && *placement == PLACED_IN_TRAIN;
        if (*placement != NOT_PLACED) continue;
        *placement = split == SPLIT_TRAIN ? PLACED_IN_TRAIN : PLACED_IN_EVALUATION;
        records[kept++] = records[i];
    }
    return kept;
}

/* Compares by time, and then by file order. */
static bool is_earlier(const struct events *events, uint64_t row, uint64_t other) {
    struct timestamp time = events_time(events, row);
    struct timestamp other_time = events_time(events, other);
    if (timestamp_before(time, other_time)) return true;
    if (timestamp_before(other_time, time)) return false;
    return events_file_order(events, row) < events_file_order(events, other);
}

/* Merges the splits' records by time, and gives each entry its position in that as its rank. */
static void rank_by_time(const struct events *events, const struct timeline *timeline,
                         const struct split_records *splits, uint64_t *entries) {
    const uint32_t *sizes = timeline->sizes;
    const size_t starts[] = {
        [SPLIT_TRAIN] = 0,
        [SPLIT_VALID] = sizes[SPLIT_TRAIN],
        [SPLIT_TEST] = (size_t)sizes[SPLIT_TRAIN] + sizes[SPLIT_VALID],
    };
    size_t taken[SPLIT_COUNT] = {0};
    for (uint64_t rank = 0; rank < timeline_size(timeline); rank++) {
        const struct keyed *earliest = NULL;
        enum split earliest_split = SPLIT_TRAIN;
        for (enum split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++) {
            if (taken[split] == sizes[split]) continue;
            const struct keyed *record = &splits->of[split][taken[split]];
            if (!earliest || is_earlier(events, record->value, earliest->value)) {
                earliest = record;
                earliest_split = split;
            }
        }
        assert(earliest);
        entries[starts[earliest_split] + taken[earliest_split]] = make_entry(rank, earliest->key);
        taken[earliest_split]++;
    }
}

/* Whether valid or test has rows of its own whose order in time against train's is known. The rows
 * of a published test set have an order even where no file has times. */
static bool can_rank_across_splits(const struct events *events) {
    if (events->ends[SPLIT_TRAIN] == events->count) return false;
    return !events->untimed || (events->origins.size && !events->times.size);
}

/* Sorts a user's rows, which are in file order, into the records of each split. */
static void divide_rows(const struct build *build, const uint64_t *rows, size_t count,
                        struct keyed *records, uint8_t *placements, struct timeline *timeline,
                        struct split_records *splits) {
    const uint64_t *end = rows + count;
    for (enum split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++) {
        size_t size = 0;
        while (rows + size < end && rows[size] < build->events->ends[split]) size++;
        if (split != SPLIT_TRAIN && size == 0) continue;

        sort_by_time(build->events, rows, size, records);
        size_t kept = keep_new_items(build, placements, split, records, size, timeline);
        splits->of[split] = records;
        timeline->sizes[split] = (uint32_t)kept;
        if (split == SPLIT_TRAIN) hold_out(build, placements, timeline, splits);
        rows += size;
        records += kept;
    }
}

/* Replaces the user's rows in entries by its items. */
static int build_user(const struct build *build, struct scratch *scratch, size_t user,
                      struct error *err) {
    struct timeline *timeline = &build->timelines->users[user];
    uint64_t *entries = build->timelines->entries + timeline->start;
    size_t row_count = timeline[1].start - timeline->start;
    struct keyed *records = sort_room(&scratch->records, row_count, err);
    if (!records) return -ENOMEM;
    struct split_records splits = {0};
    divide_rows(build, entries, row_count, records, scratch->placements, timeline, &splits);

    uint64_t position = 0;
    for (enum split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++) {
        for (size_t i = 0; i < timeline->sizes[split]; i++) {
            uint64_t item = splits.of[split][i].key;
            entries[position] = make_entry(position, item);
            position++;
            scratch->placements[item] = NOT_PLACED; /* ready for the next user */
        }
    }
    assert(position <= row_count);
    if (can_rank_across_splits(build->events))
        rank_by_time(build->events, timeline, &splits, entries);
    return 0;
}

static int build_users(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    struct build *build = context;
    struct scratch *scratch = &build->scratch[worker];
    if (!scratch->placements)
        scratch->placements = array_zeroed(build->events->item_ids.ids.count, 1);
    if (!scratch->placements) return error_memory(err);
    for (size_t user = begin; user < end; user++) TRY(build_user(build, scratch, user, err));
    return 0;
}

int timelines_build(struct timelines *timelines, const struct events *events,
                    const struct interactions_cut *cut, size_t threads, struct error *err) {
    size_t user_count = events->user_ids.ids.count;
    timelines->users = array_zeroed(user_count + 1, sizeof *timelines->users);
    timelines->entries = array_zeroed(events->count, sizeof *timelines->entries);
    if (!timelines->users || !timelines->entries) return error_memory(err);
    group_rows(timelines, events);
    struct build build = {.timelines = timelines, .events = events, .cut = cut};
    int rc = parallel_for(threads, user_count, 256, build_users, &build, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) {
        array_free(&build.scratch[i].records);
        free(build.scratch[i].placements);
    }
    return rc;
}

void timelines_free(struct timelines *timelines) {
    free(timelines->users);
    free(timelines->entries);
    *timelines = (struct timelines){0};
}
