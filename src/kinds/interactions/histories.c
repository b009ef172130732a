#include "kinds/interactions/histories.h"

#include <stdlib.h>

#include "base/sort.h"

struct build {
    struct histories *histories;
    const struct events *events;
    const struct interactions_cut *cut;
    struct scratch {
        struct array room;
        uint8_t *placed; /* for each item: 1 + its split for the user in hand, else 0 */
    } scratch[THREAD_LIMIT];
};

/* Lists each user's rows in entries, in file order. */
static void group_rows(struct histories *histories, const struct events *events) {
    const uint32_t *users = events->users.data;
    struct history *by_user = histories->users;
    for (size_t row = 0; row < events->count; row++) by_user[users[row]].start++;
    for (size_t user = 0; user < events->user_ids.ids.count; user++)
        by_user[user + 1].start += by_user[user].start;
    for (size_t row = events->count; row--;) histories->entries[--by_user[users[row]].start] = row;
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
static void cut_history(const struct build *build, const struct keyed *records, size_t count,
                        uint32_t *sizes) {
    const struct interactions_cut *cut = build->cut;
    for (enum split split = SPLIT_TEST; split > SPLIT_TRAIN; split--) {
        size_t end = count;
        if (cut->cuts[split] && !cut->by_time) count -= count > 1;
        while (
            cut->cuts[split] && cut->by_time && count &&
            !instant_before(events_time(build->events, records[count - 1].value), cut->from[split]))
            count--;
        sizes[split] = (uint32_t)(end - count);
    }
    sizes[SPLIT_TRAIN] = (uint32_t)count;
}

/* Keeps the first record of each item that has no place yet, and places it in split. */
static size_t keep_new(const struct build *build, uint8_t *placed, enum split split,
                       struct keyed *records, size_t count, struct history *history) {
    const uint32_t *items = build->events->items.data;
    for (size_t i = 0; i < count; i++) records[i].key = items[records[i].value];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t *place = &placed[records[i].key];
        history->overlap += split != SPLIT_TRAIN && *place == 1 + SPLIT_TRAIN;
        if (*place) continue;
        *place = (uint8_t)(1 + split);
        records[kept++] = records[i];
    }
    return kept;
}

/* Replaces the user's rows in entries by its items. */
static int build_user(const struct build *build, struct scratch *scratch, size_t user,
                      struct error *err) {
    struct history *history = &build->histories->users[user];
    uint64_t *entries = build->histories->entries + history->start;
    size_t count = history[1].start - history->start, read = 0, kept = 0;
    struct keyed *records = sort_room(&scratch->room, count, err);
    if (!records) return -ENOMEM;
    const struct keyed *of_split[SPLIT_COUNT];
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        size_t size = 0;
        while (read + size < count && entries[read + size] < build->events->ends[split]) size++;
        if (split != SPLIT_TRAIN && !size) continue;
        struct keyed *own = records + kept;
        sort_by_time(build->events, entries + read, size, own);
        read += size;
        size = keep_new(build, scratch->placed, split, own, size, history);
        kept += size;
        of_split[split] = own;
        history->sizes[split] = (uint32_t)size;
        if (split != SPLIT_TRAIN) continue;
        cut_history(build, own, size, history->sizes);
        of_split[SPLIT_VALID] = own + history->sizes[SPLIT_TRAIN];
        of_split[SPLIT_TEST] = of_split[SPLIT_VALID] + history->sizes[SPLIT_VALID];
        for (size_t i = history->sizes[SPLIT_TRAIN]; i < size; i++)
            scratch->placed[own[i].key] = 1 + SPLIT_VALID;
    }
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        for (size_t i = 0; i < history->sizes[split]; i++) {
            *entries++ = of_split[split][i].key;
            scratch->placed[of_split[split][i].key] = 0;
        }
    }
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

int histories_build(struct histories *histories, const struct events *events,
                    const struct interactions_cut *cut, size_t threads, struct error *err) {
    size_t user_count = events->user_ids.ids.count;
    histories->users = array_zeroed(user_count + 1, sizeof *histories->users);
    histories->entries = array_zeroed(events->count, sizeof *histories->entries);
    if (!histories->users || !histories->entries) return error_memory(err);
    group_rows(histories, events);
    struct build build = {.histories = histories, .events = events, .cut = cut};
    int rc = parallel_for(threads, user_count, 256, build_users, &build, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) {
        array_free(&build.scratch[i].room);
        free(build.scratch[i].placed);
    }
    return rc;
}

void histories_free(struct histories *histories) {
    free(histories->users);
    free(histories->entries);
    *histories = (struct histories){0};
}
