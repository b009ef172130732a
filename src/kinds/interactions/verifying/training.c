#include "kinds/interactions/verifying/training.h"

#include <stdlib.h>

#include "kinds/interactions/interactions.h"

/* counts starts as zeros. *trained becomes the number of items that have training pairs. */
static int compare_counts(const struct verify_job *job, const struct checked_splits *all,
                          uint32_t *counts, uint32_t *trained, struct error *err) {
    struct index_array given;
    TRY(verify_array(job, "train", "counts", sizeof *counts, all->item_count, &given, err));
    const struct index_array *pairs = &all->splits[0].pairs;
    for (uint64_t i = 0; i < pairs->count; i++)
        counts[((const struct pair *)pairs->items)[i].column]++;
    for (uint32_t item = 0; item < all->item_count; item++) {
        if (((const uint32_t *)given.items)[item] != counts[item])
            return array_fault(&given, item, err, "should be %" PRIu32, counts[item]);
        *trained += counts[item] > 0;
    }

    for (size_t s = 1; s < all->count; s++) {
        const struct index_pairset *distinct = &all->splits[s].distinct;
        for (uint64_t i = 0; i < distinct->members.count; i++) counts[distinct->set.members[i]] = 1;
    }
    uint32_t absent = 0;
    for (uint32_t item = 0; item < all->item_count; item++) absent += counts[item] == 0;
    return verify_equal(info_member(job->info, "absent_items"), absent, err);
}

/* Checks the list of the users who have this many distinct training items. */
static int verify_saturated(const struct verify_job *job, const struct checked_split *train,
                            const char *part, uint32_t size, struct index_array *list,
                            struct error *err) {
    TRY(verify_array(job, "train", part, sizeof(struct saturated_user), ANY_COUNT, list, err));
    const struct saturated_user *given = list->items;
    const uint64_t *starts = train->starts.at;
    uint64_t count = 0;
    uint64_t unsaturated = 0;
    for (uint32_t user = 0; user < train->starts.runs; user++) {
        if (pairset_row_size(&train->distinct.set, user) != size) {
            unsaturated += starts[user + 1] - starts[user];
            continue;
        }
        if (count == list->count || given[count].first_pair != starts[user] ||
            given[count].unsaturated_before != unsaturated)
            return array_fault(list, count, err, "should be the entry of user %" PRIu32, user);
        count++;
    }
    return count == list->count ? 0 : array_fault(list, count, err, "is of no such user");
}

static bool is_cold(const struct index_starts *starts, uint32_t user) {
    return starts->at[user] == starts->at[user + 1];
}

static int verify_owners(const struct verify_job *job, const struct index_starts *starts,
                         struct error *err) {
    struct index_array owners;
    TRY(verify_array(job, "train", "owners", sizeof(struct run_index),
                     divide_up(starts->total, RUN_INDEX_PLACES), &owners, err));
    uint32_t user = 0;
    uint32_t runs = 0; /* that start before that user's pairs */
    struct run_index expected = {0};
    for (uint64_t entry = 0; entry < owners.count; entry++) {
        uint64_t first = entry * RUN_INDEX_PLACES;
        expected.starts = 0;
        for (; user < starts->runs && starts->at[user] <= first; user++)
            runs += !is_cold(starts, user);
        expected.first_run = runs - 1;
        for (; user < starts->runs && starts->at[user] < first + RUN_INDEX_PLACES; user++) {
            if (is_cold(starts, user)) continue;
            expected.starts |= UINT32_C(1) << (starts->at[user] - first);
            runs++;
        }
        if (memcmp((const struct run_index *)owners.items + entry, &expected, sizeof expected) != 0)
            return array_fault(&owners, entry, err, "does not give the users of its pairs");
    }
    return 0;
}

static int verify_users_of_runs(const struct verify_job *job, const struct index_starts *starts,
                                struct error *err) {
    uint64_t cold = 0;
    for (uint32_t user = 0; user < starts->runs; user++) cold += is_cold(starts, user);
    TRY(verify_equal(info_member(job->info, "cold_users"), cold, err));
    if (!cold) return 0;
    struct index_array users;
    TRY(verify_array(job, "train", "users", sizeof(uint32_t), starts->runs - cold, &users, err));
    uint64_t run = 0;
    for (uint32_t user = 0; user < starts->runs; user++) {
        if (is_cold(starts, user)) continue;
        if (((const uint32_t *)users.items)[run] != user)
            return array_fault(&users, run, err, "should be %" PRIu32, user);
        run++;
    }
    return 0;
}

int verify_training_arrays(const struct verify_job *job, const struct checked_splits *all,
                           struct error *err) {
    uint32_t *counts = array_zeroed(all->item_count, sizeof *counts);
    if (!counts) return error_memory(err);
    uint32_t trained = 0;
    int rc = compare_counts(job, all, counts, &trained, err);
    free(counts);
    TRY(rc);

    const struct checked_split *train = &all->splits[0];
    struct index_array list;
    TRY(verify_saturated(job, train, "exhausted", trained, &list, err));
    TRY(verify_saturated(job, train, "saturated", all->item_count, &list, err));
    TRY(verify_equal(info_member(job->info, "saturated_users"), list.count, err));
    TRY(verify_owners(job, &train->starts, err));
    return verify_users_of_runs(job, &train->starts, err);
}
