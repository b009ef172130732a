#include "kinds/interactions/verifying/splits.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "kinds/common/verify_lookup.h"

enum { PAIRS_PER_PIECE = 1 << 17 }; /* on average */

static int find_split(const struct verify_job *job, const struct checked_splits *all,
                      struct checked_split *split, struct error *err) {
    const char *name = split_names[split->split];
    uint64_t rows = info_rows(job->info, split->split);
    TRY(verify_array(job, name, "pairs", sizeof(struct pair), rows, &split->pairs, err));
    struct pairset_form form = {.name = name,
                                .rows = all->user_count,
                                .columns = all->item_count,
                                .has_table = split->split == SPLIT_TRAIN};
    TRY(verify_pairset(job, form, &split->distinct, err));

    split->starts = split->distinct.offsets;
    if (all->keeps_repeats)
        TRY(verify_starts(job, name, "starts", all->user_count, 0, &split->starts, err));
    else
        TRY(verify_no_array(job, name, "starts", err));
    TRY(verify_starts_total(&split->starts, rows, err));
    if (!all->has_ranks) return verify_no_array(job, name, "ranks", err);
    return verify_array(job, name, "ranks", sizeof(uint32_t), rows, &split->ranks, err);
}

/* marks has an entry for each item: 1 + the first split in which the user has it, or else 0. */
static int check_pairs(const struct checked_splits *all, const struct checked_split *split,
                       uint32_t user, uint8_t *marks, struct error *err) {
    const struct pair *pairs = split->pairs.items;
    uint8_t own_mark = (uint8_t)(1 + split->split);
    uint32_t new_items = 0;
    for (uint64_t at = split->starts.at[user]; at < split->starts.at[user + 1]; at++) {
        struct pair pair = pairs[at];
        if (pair.row != user || pair.column >= all->item_count)
            return array_fault(&split->pairs, at, err,
                               "is (%" PRIu32 ", %" PRIu32 "), and should have the user %" PRIu32
                               " and an item below %" PRIu32,
                               pair.row, pair.column, user, all->item_count);
        if (marks[pair.column]) continue;
        marks[pair.column] = own_mark;
        new_items++;
    }

    const struct pairset *set = &split->distinct.set;
    for (uint64_t at = set->offsets[user]; at < set->offsets[user + 1]; at++)
        if (marks[set->members[at]] != own_mark)
            return array_fault(&split->distinct.members, at, err,
                               "is %" PRIu32 ", which is no new item of user %" PRIu32
                               " in %s.pairs",
                               set->members[at], user, split->pairs.group);
    if (new_items == pairset_row_size(set, user)) return 0;
    return array_fault(&split->distinct.offsets.array, user, err,
                       "starts a row that lacks some of that user's items");
}

static int check_ranks(const struct checked_split *split, uint32_t user, uint64_t events,
                       struct error *err) {
    const uint32_t *ranks = split->ranks.items;
    uint64_t least = 0;
    for (uint64_t at = split->starts.at[user]; at < split->starts.at[user + 1]; at++) {
        if (ranks[at] < least || ranks[at] >= events)
            return array_fault(&split->ranks, at, err,
                               "is %" PRIu32 ", and should be at least %" PRIu64
                               " and below %" PRIu64,
                               ranks[at], least, events);
        least = ranks[at] + UINT64_C(1);
    }
    return 0;
}

/* marks is all zeros before, and after a success. */
static int check_user(const struct checked_splits *all, uint32_t user, uint8_t *marks,
                      struct error *err) {
    const struct checked_split *end = all->splits + all->count;
    uint64_t events = 0;
    for (const struct checked_split *split = all->splits; split < end; split++) {
        TRY(check_pairs(all, split, user, marks, err));
        events += split->starts.at[user + 1] - split->starts.at[user];
    }
    for (const struct checked_split *split = all->splits; split < end; split++) {
        if (all->has_ranks) TRY(check_ranks(split, user, events, err));
        const struct pairset *set = &split->distinct.set;
        for (uint64_t at = set->offsets[user]; at < set->offsets[user + 1]; at++)
            marks[set->members[at]] = 0;
    }
    return 0;
}

struct user_check {
    const struct checked_splits *all;
    uint8_t *marks[THREAD_LIMIT];
};

static int check_users(void *context, size_t worker, size_t first, size_t end, struct error *err) {
    struct user_check *check = context;
    if (!check->marks[worker]) check->marks[worker] = array_zeroed(check->all->item_count, 1);
    if (!check->marks[worker]) return error_memory(err);
    for (size_t user = first; user < end; user++)
        TRY(check_user(check->all, (uint32_t)user, check->marks[worker], err));
    return 0;
}

static int verify_users(const struct verify_job *job, const struct checked_splits *all,
                        struct error *err) {
    uint64_t pairs = all->splits[0].pairs.count;
    size_t grain = all->user_count / (pairs / PAIRS_PER_PIECE + 1) + 1;
    /* All threads but one together take at most a byte for each pair. */
    size_t threads = MIN(job->threads, 1 + pairs / all->item_count);
    struct user_check check = {.all = all};
    int rc = parallel_for(threads, all->user_count, grain, check_users, &check, err);
    for (size_t i = 0; i < THREAD_LIMIT; i++) free(check.marks[i]);
    return rc;
}

int verify_interaction_splits(const struct verify_job *job, struct checked_splits *checked,
                              struct error *err) {
    TRY(verify_named_count(job, "num_users", "user", &checked->user_count, err));
    TRY(verify_named_count(job, "num_items", "item", &checked->item_count, err));
    checked->keeps_repeats = store_has(job->store, "train", "starts");
    checked->has_ranks = store_has(job->store, "train", "ranks");
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        if (!info_rows(job->info, split)) continue;
        struct checked_split *next = &checked->splits[checked->count++];
        next->split = split;
        TRY(find_split(job, checked, next, err));
    }
    return verify_users(job, checked, err);
}
