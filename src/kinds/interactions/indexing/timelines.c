#include "kinds/interactions/indexing/timelines.h"

#include <assert.h>
#include <stdlib.h>

#include "base/sort.h"
#include "kinds/interactions/indexing/random_cut.h"

/* A worker's memory, which it reuses from one user to the next. */
struct scratch {
    struct array records;
    uint8_t *placements;   /* an enum placement for each item, for the user in hand */
    uint32_t *occurrences; /* for a random cut: of each item so far, for the user in hand */
    uint64_t repeats;
};

enum placement { NOT_PLACED, PLACED_IN_TRAIN, PLACED_IN_EVALUATION, PLACED_AT_THIS_MOMENT };

struct build {
    struct timelines *timelines;
    const struct events *events;
    const struct interactions_cut *cut;
    enum repeats repeats;
    struct random_cut random;
    /* While the bounds of a random cut are being found, this gets each event's hash at its entry's
     * place. Otherwise it is NULL. */
    uint64_t *hashes;
    struct scratch scratch[THREAD_LIMIT];
};

/* One user's events in each split, in order of time. A record's key is the item, and its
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

/* Makes a record of each row, and orders them by time and then in file order. The sort is stable,
 * so it can go by the fraction of the time first and by its whole part second. */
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

    const uint32_t *items = events->items.data;
    for (size_t i = 0; i < count; i++) records[i].key = items[records[i].value];
}

/* How many of the last of count records, which are in order of time, go to a split. */
static size_t count_held_out(const struct build *build, enum split split,
                             const struct keyed *records, size_t count) {
    const struct interactions_cut *cut = build->cut;
    if (!cut->cuts[split]) return 0;
    if (cut->rule == CUT_LATEST) return count > 1 ? 1 : 0; /* a user's only item stays in train */
    size_t earlier = count;
    while (earlier > 0) {
        struct timestamp time = events_time(build->events, records[earlier - 1].value);
        if (timestamp_before(time, cut->times.from[split])) break;
        earlier--;
    }
    return count - earlier;
}

static void count_latest(const struct build *build, const struct keyed *records, size_t count,
                         struct timeline *timeline) {
    for (enum split split = SPLIT_TEST; split > SPLIT_TRAIN; split--) {
        timeline->sizes[split] = (uint32_t)count_held_out(build, split, records, count);
        count -= timeline->sizes[split];
    }
    timeline->sizes[SPLIT_TRAIN] = (uint32_t)count;
}

/* Orders the records by their split, and within that still by time. */
static void sort_by_random_split(const struct build *build, struct scratch *scratch,
                                 struct keyed *records, size_t count, struct timeline *timeline) {
    uint32_t user = (uint32_t)(timeline - build->timelines->users);
    const uint32_t *items = build->events->items.data;
    timeline->sizes[SPLIT_TRAIN] = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t item = items[records[i].value];
        uint64_t hash = random_cut_hash(&build->random, user, item, scratch->occurrences[item]++);
        if (build->hashes) build->hashes[timeline->start + i] = hash;
        records[i].key = random_cut_split_of(&build->random, hash);
        timeline->sizes[records[i].key]++;
    }
    sort_keyed(records, count);
    for (size_t i = 0; i < count; i++) {
        records[i].key = items[records[i].value];
        scratch->occurrences[records[i].key] = 0;
    }
}

/* Divides the records that came from the files of 'path' among the splits. */
static void hold_out(const struct build *build, struct scratch *scratch, struct keyed *records,
                     struct timeline *timeline, struct split_records *splits) {
    size_t all = timeline->sizes[SPLIT_TRAIN];
    if (build->cut->rule == CUT_AT_RANDOM)
        sort_by_random_split(build, scratch, records, all, timeline);
    else
        count_latest(build, records, all, timeline);
    size_t in_train = timeline->sizes[SPLIT_TRAIN];
    splits->of[SPLIT_VALID] = records + in_train;
    splits->of[SPLIT_TEST] = records + in_train + timeline->sizes[SPLIT_VALID];
    for (size_t i = in_train; i < all; i++)
        scratch->placements[records[i].key] = PLACED_IN_EVALUATION;
}

static void reverse(struct keyed *records, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        struct keyed swapped = records[i];
        records[i] = records[count - 1 - i];
        records[count - 1 - i] = swapped;
    }
}

/* Keeps only the first record of each item that is in no split yet, and returns how many were kept.
 */
static size_t keep_new_items(uint8_t *placements, enum split split, struct keyed *records,
                             size_t count, struct timeline *timeline) {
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

static bool happens_before(const struct events *events, const struct keyed *record,
                           const struct keyed *other) {
    return timestamp_before(events_time(events, record->value), events_time(events, other->value));
}

static void place_all(uint8_t *placements, const struct keyed *first, const struct keyed *end,
                      enum placement placement) {
    for (const struct keyed *record = first; record < end; record++)
        placements[record->key] = placement;
}

/* Keeps the records of a split's files that are not also among the others: those of another split,
 * with the same item at the same time. It goes through both lists one moment at a time. Returns how
 * many were kept. */
static size_t keep_new_events(const struct events *events, uint8_t *placements,
                              const struct keyed *other, size_t other_count, struct keyed *records,
                              size_t count) {
    if (other_count == 0) return count;
    const struct keyed *other_end = other + other_count;
    place_all(placements, other, other_end, NOT_PLACED);
    size_t kept = 0;
    for (size_t i = 0; i < count;) {
        struct keyed moment = records[i];
        while (other < other_end && happens_before(events, other, &moment)) other++;
        const struct keyed *later = other;
        while (later < other_end && !happens_before(events, &moment, later)) later++;

        place_all(placements, other, later, PLACED_AT_THIS_MOMENT);
        for (; i < count && !happens_before(events, &moment, &records[i]); i++)
            if (placements[records[i].key] != PLACED_AT_THIS_MOMENT) records[kept++] = records[i];
        place_all(placements, other, later, NOT_PLACED);
        other = later;
    }
    return kept;
}

static size_t count_repeats(uint8_t *placements, const struct keyed *records, size_t count) {
    size_t repeats = 0;
    for (size_t i = 0; i < count; i++) {
        repeats += placements[records[i].key] != NOT_PLACED;
        placements[records[i].key] = PLACED_IN_TRAIN;
    }
    return repeats;
}

/* Applies the setting 'repeats' to the records of one split's files, which are in order of time,
 * and returns how many stay. */
static size_t apply_repeats(const struct build *build, struct scratch *scratch, enum split split,
                            struct keyed *records, size_t count, struct timeline *timeline,
                            const struct split_records *splits) {
    uint8_t *placements = scratch->placements;
    if (build->repeats == REPEATS_KEEP) {
        if (split == SPLIT_TRAIN) scratch->repeats += count_repeats(placements, records, count);
        if (split == SPLIT_TRAIN || build->events->untimed || !build->events->times.size)
            return count;
        size_t kept = keep_new_events(build->events, placements, splits->of[SPLIT_TRAIN],
                                      timeline->sizes[SPLIT_TRAIN], records, count);
        timeline->overlap += (uint32_t)(count - kept);
        enum split other = split == SPLIT_VALID ? SPLIT_TEST : SPLIT_VALID;
        return keep_new_events(build->events, placements, splits->of[other], timeline->sizes[other],
                               records, kept);
    }
    if (build->repeats == REPEATS_LAST) reverse(records, count);
    size_t kept = keep_new_items(placements, split, records, count, timeline);
    if (build->repeats == REPEATS_LAST) reverse(records, kept);
    if (split == SPLIT_TRAIN) scratch->repeats += count - kept;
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
                        struct keyed *records, struct scratch *scratch, struct timeline *timeline,
                        struct split_records *splits) {
    const uint64_t *end = rows + count;
    for (enum split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++) {
        size_t size = 0;
        while (rows + size < end && rows[size] < build->events->ends[split]) size++;
        if (split != SPLIT_TRAIN && size == 0) continue;

        sort_by_time(build->events, rows, size, records);
        size_t kept = apply_repeats(build, scratch, split, records, size, timeline, splits);
        splits->of[split] = records;
        timeline->sizes[split] = (uint32_t)kept;
        if (split == SPLIT_TRAIN) hold_out(build, scratch, records, timeline, splits);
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
    divide_rows(build, entries, row_count, records, scratch, timeline, &splits);

    uint64_t *rows = build->timelines->rows;
    uint64_t position = 0;
    for (enum split split = SPLIT_TRAIN; split <= SPLIT_TEST; split++) {
        for (size_t i = 0; i < timeline->sizes[split]; i++) {
            uint64_t item = splits.of[split][i].key;
            entries[position] = make_entry(position, item);
            if (rows) rows[timeline->start + position] = splits.of[split][i].value;
            position++;
            scratch->placements[item] = NOT_PLACED; /* ready for the next user */
        }
    }
    assert(position <= row_count);
    if (build->cut->rule == CUT_AT_RANDOM || can_rank_across_splits(build->events))
        rank_by_time(build->events, timeline, &splits, entries);
    return 0;
}

static int build_users(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    struct build *build = context;
    struct scratch *scratch = &build->scratch[worker];
    size_t item_count = build->events->item_ids.ids.count;
    if (!scratch->placements) {
        scratch->placements = array_zeroed(item_count, sizeof *scratch->placements);
        size_t counted = build->cut->rule == CUT_AT_RANDOM ? item_count : 0;
        scratch->occurrences = array_zeroed(counted, sizeof *scratch->occurrences);
    }
    if (!scratch->placements || !scratch->occurrences) return error_memory(err);
    for (size_t user = begin; user < end; user++) TRY(build_user(build, scratch, user, err));
    return 0;
}

static int build_all(struct build *build, size_t threads, struct error *err) {
    struct timelines *timelines = build->timelines;
    size_t user_count = build->events->user_ids.ids.count;
    timelines->users = array_zeroed(user_count + 1, sizeof *timelines->users);
    timelines->entries = array_zeroed(build->events->count, sizeof *timelines->entries);
    if (!timelines->users || !timelines->entries) return error_memory(err);
    if (build->events->value_numbers.size) {
        timelines->rows = array_zeroed(build->events->count, sizeof *timelines->rows);
        if (!timelines->rows) return error_memory(err);
    }
    group_rows(timelines, build->events);
    int rc = parallel_for(threads, user_count, 256, build_users, build, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) {
        struct scratch *scratch = &build->scratch[i];
        timelines->repeats += scratch->repeats;
        array_free(&scratch->records);
        free(scratch->placements);
        free(scratch->occurrences);
        *scratch = (struct scratch){0};
    }
    return rc;
}

/* Closes the gaps that dropped repeats have left between the users' hashes, and counts them. */
static uint64_t join_hashes(const struct build *build) {
    uint64_t count = 0;
    for (size_t user = 0; user < build->events->user_ids.ids.count; user++) {
        const struct timeline *timeline = &build->timelines->users[user];
        memmove(build->hashes + count, build->hashes + timeline->start,
                timeline_size(timeline) * sizeof *build->hashes);
        count += timeline_size(timeline);
    }
    return count;
}

/* The events are known only once the timelines are, so this builds those a first time. */
static int choose_random_cut(struct build *build, const struct index_job *job, struct error *err) {
    TRY(random_cut_init(&build->random, build->events, job->settings, err));
    build->hashes = array_zeroed(build->events->count, sizeof *build->hashes);
    if (!build->hashes) return error_memory(err);
    int rc = build_all(build, job->threads, err);
    if (!rc)
        rc = random_cut_choose(&build->random, build->hashes, join_hashes(build), job->settings,
                               err);
    free(build->hashes);
    build->hashes = NULL;
    timelines_free(build->timelines);
    return rc;
}

int timelines_build(struct timelines *timelines, const struct events *events,
                    const struct interactions_cut *cut, const struct index_job *job,
                    struct error *err) {
    const struct interactions_settings *settings = job->settings;
    struct build build = {.timelines = timelines,
                          .events = events,
                          .cut = cut,
                          .repeats = (enum repeats)MAX(settings->repeats, REPEATS_FIRST)};
    int rc = cut->rule == CUT_AT_RANDOM ? choose_random_cut(&build, job, err) : 0;
    if (!rc) rc = build_all(&build, job->threads, err);
    random_cut_free(&build.random);
    return rc;
}

void timelines_free(struct timelines *timelines) {
    free(timelines->users);
    free(timelines->entries);
    free(timelines->rows);
    *timelines = (struct timelines){0};
}
