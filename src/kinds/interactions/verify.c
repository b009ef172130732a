/* verify: checks an index of interactions that comes from outside. */
#include "kinds/interactions/interactions.h"
#include "kinds/interactions/verifying/fields.h"
#include "kinds/interactions/verifying/training.h"

static int verify_published_negatives(const struct verify_job *job,
                                      const struct checked_splits *all,
                                      const struct checked_split *split, struct error *err) {
    const char *name = split_names[split->split];
    struct info_value most = info_member(job->info, "test_negatives");
    if (split->split != SPLIT_TEST || !most.json)
        return verify_no_array(job, name, "negative_starts", err);
    struct index_starts starts;
    TRY(verify_starts(job, name, "negative_starts", split->pairs.count, 0, &starts, err));
    struct index_array negatives;
    TRY(verify_array(job, name, "negatives", sizeof(uint32_t), starts.total, &negatives, err));
    TRY(verify_equal(most, starts.longest, err));
    return verify_ids(job, &negatives, all->item_count, err);
}

static int verify_logged(const struct verify_job *job, const struct checked_splits *all,
                         struct error *err) {
    if (!store_has(job->store, "logged", "offsets")) return 0;
    struct pairset_form form = {
        .name = "logged", .rows = all->user_count, .columns = all->item_count};
    struct index_pairset logged;
    return verify_pairset(job, form, &logged, err);
}

int interactions_verify(const store_t *store, const json_t *info, size_t threads,
                        struct error *err) {
    struct verify_job job = verify_job_of(store, info, threads);
    TRY(verify_splits_listed(&job, "pairs", err));
    struct checked_splits all = {0};
    TRY(verify_interaction_splits(&job, &all, err));
    TRY(verify_training_arrays(&job, &all, err));
    for (size_t s = 0; s < all.count; s++)
        TRY(verify_published_negatives(&job, &all, &all.splits[s], err));
    TRY(verify_logged(&job, &all, err));
    return verify_interaction_fields(&job, &all, err);
}
