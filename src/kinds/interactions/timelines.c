#include "kinds/interactions/timelines.h"

#include <stdlib.h>

#include "base/sort.h"

struct build {
    struct timelines *timelines;
    const struct events *events;
    const struct interactions_cut *cut;
    struct scratch {
        struct array room;
        uint8_t *placed; /* for each item: 1 + its split for the user in hand, else 0 */
    } scratch[THREAD_LIMIT];
};

/* Lists each user's rows in entries, in file order. */
static void group_rows(struct timelines *timelines, const struct events *events) {
    const uint32_t *users = events->users.data;
    struct timeline *by_user = timelines->users;
    for (size_t row = 0; row < events->count; row++) by_user[users[row]].start++;
    for (size_t user = 0; user < events->user_ids.ids.count; user++)
        by_user[user + 1].start += by_user[user].start;
    for (size_t row = events->count; row--;) timelines->entries[--by_user[users[row]].start] = row;
}

/* Sorts rows by (time, file order) into the values of records. */
static void sort_by_time(const struct events *events, const uint64_t *rows, size_t count,
                         struct keyed *records) {
    for (size_t i = 0; i < count; i++)
        records[i] = (struct keyed){events_time(events, rows[i]).billionths, rows[i]};
    if (events->billionths.size) sort_keyed(records, count);
    for (size_t i = 0; i < count; i++)
        records[i].key = (uint64_t)events_time(events, records[i].value).whole ^ UINT64_C(1) << 63;
    sort_keyed(records, count);
}

/* The sizes of the splits among a user's distinct pairs from 'path', which are in order of time. */
static void cut_timeline(const struct build *build, const struct keyed *records, size_t count,
                         uint32_t *sizes) {
    const struct interactions_cut *cut = build->cut;
    for (enum split split = SPLIT_TEST; split > SPLIT_TRAIN; split--) {
        size_t end = count;
        if (cut->cuts[split] && !cut->by_time) count -= count > 1;
        while (cut->cuts[split] && cut->by_time && count &&
               !timestamp_before(events_time(build->events, records[count - 1].value),
                                 cut->from[split]))
            count--;
        sizes[split] = (uint32_t)(end - count);
    }
    sizes[SPLIT_TRAIN] = (uint32_t)count;
}

/* Keeps the first record of each item that has no place yet, and places it in split. */
static size_t keep_new(const struct build *build, uint8_t *placed, enum split split,
                       struct keyed *records, size_t count, struct timeline *timeline) {
    const uint32_t *items = build->events->items.data;
    for (size_t i = 0; i < count; i++) records[i].key = items[records[i].value];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t *place = &placed[records[i].key];
        timeline->overlap += split != SPLIT_TRAIN && *place == 1 + SPLIT_TRAIN;
        if (*place) continue;
        *place = (uint8_t)(1 + split);
        records[kept++] = records[i];
    }
    return kept;
}

static bool is_earlier(const struct events *events, uint64_t row, uint64_t other) {
    struct timestamp time = events_time(events, row), other_time = events_time(events, other);
    return events_place(events, row) < events_place(events, other)
               ? !timestamp_before(other_time, time)
               : timestamp_before(time, other_time);
}

/* Merges the splits' records by time, and gives each entry its place in that as its rank. */
static void rank_by_time(const struct events *events, const struct timeline *timeline,
                         const struct keyed *const *of_split, uint64_t *entries) {
    const uint32_t *sizes = timeline->sizes;
    size_t taken[SPLIT_COUNT] = {0},
           firsts[SPLIT_COUNT] = {0, sizes[SPLIT_TRAIN],
                                  (size_t)sizes[SPLIT_TRAIN] + sizes[SPLIT_VALID]};
    for (uint64_t rank = 0; rank < timeline_size(timeline); rank++) {
        enum split next = SPLIT_TRAIN;
        for (enum split split = SPLIT_VALID; split <= SPLIT_TEST; split++)
            if (taken[split] < sizes[split] &&
                (taken[next] == sizes[next] ||
                 is_earlier(events, of_split[split][taken[split]].value,
                            of_split[next][taken[next]].value)))
                next = split;
        entries[firsts[next] + taken[next]] = rank << 32 | of_split[next][taken[next]].key;
        taken[next]++;
    }
}

/* Replaces the user's rows in entries by its items. */
static int build_user(const struct build *build, struct scratch *scratch, size_t user,
                      struct error *err) {
    struct timeline *timeline = &build->timelines->users[user];
    uint64_t *entries = build->timelines->entries + timeline->start;
    size_t count = timeline[1].start - timeline->start, read = 0, kept = 0;
    struct keyed *records = sort_room(&scratch->room, count, err);
    if (!records) return -ENOMEM;
    const struct keyed *of_split[SPLIT_COUNT] = {records, records, records, records};
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        size_t size = 0;
        while (read + size < count && entries[read + size] < build->events->ends[split]) size++;
        if (split != SPLIT_TRAIN && !size) continue;
        struct keyed *own = records + kept;
        sort_by_time(build->events, entries + read, size, own);
        read += size;
        size = keep_new(build, scratch->placed, split, own, size, timeline);
        kept += size;
        of_split[split] = own;
        timeline->sizes[split] = (uint32_t)size;
        if (split != SPLIT_TRAIN) continue;
        cut_timeline(build, own, size, timeline->sizes);
        of_split[SPLIT_VALID] = own + timeline->sizes[SPLIT_TRAIN];
        of_split[SPLIT_TEST] = of_split[SPLIT_VALID] + timeline->sizes[SPLIT_VALID];
        for (size_t i = timeline->sizes[SPLIT_TRAIN]; i < size; i++)
            scratch->placed[own[i].key] = 1 + SPLIT_VALID;
    }
    for (uint64_t split = SPLIT_TRAIN, place = 0; split < SPLIT_COUNT; split++) {
        for (size_t i = 0; i < timeline->sizes[split]; i++, place++) {
            entries[place] = place << 32 | of_split[split][i].key;
            scratch->placed[of_split[split][i].key] = 0;
        }
    }
    const struct events *events = build->events;
    bool comparable = !events->untimed || (events->origins.size && !events->times.size);
    if (events->ends[SPLIT_TRAIN] < events->count && comparable)
        rank_by_time(events, timeline, of_split, entries);
    return 0;
}

static int build_users(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    struct build *build = context;
    struct scratch *scratch = &build->scratch[worker];
    if (!scratch->placed && !(scratch->placed = array_zeroed(build->events->item_ids.ids.count, 1)))
        return error_memory(err);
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
        array_free(&build.scratch[i].room);
        free(build.scratch[i].placed);
    }
    return rc;
}

void timelines_free(struct timelines *timelines) {
    free(timelines->users);
    free(timelines->entries);
    *timelines = (struct timelines){0};
}
