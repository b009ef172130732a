#include "kinds/interactions/sampler.h"

#include <stdlib.h>

#include "kinds/common/pairset_file.h"
#include "kinds/common/shared_table.h"
#include "sample/draw.h"
#include "sample/negatives.h"

enum { LEAST_WEIGHT = 1 << 10 }; /* so that rounding changes none by more than a thousandth */

/* The part of the draw key for logged negatives. negatives_draw uses only small ones. */
#define LOGGED_DRAW UINT64_MAX

static void *weigh_by_popularity(const struct kind_plan *plan) {
    const struct interactions_plan *stream = plan->context;
    return weights_new(stream->sets, stream->counts, stream->alpha);
}

/* The weight is 1 for each item that is a candidate, and otherwise 0. */
static void *weigh_candidates(const struct kind_plan *plan) {
    const struct interactions_plan *stream = plan->context;
    uint32_t item_count = stream->sets[0].columns;
    uint32_t *is_candidate = array_zeroed(item_count, sizeof *is_candidate);
    if (!is_candidate) return NULL;
    for (uint32_t item = 0; item < item_count; item++)
        is_candidate[item] = stream->counts[item] > 0;
    for (size_t s = 1; stream->candidates == CANDIDATES_PRESENT && s < stream->set_count; s++) {
        const struct pairset *set = &stream->sets[s];
        for (uint64_t at = 0; at < set->offsets[set->rows]; at++)
            is_candidate[set->members[at]] = 1;
    }
    void *weights = weights_new(stream->sets, is_candidate, 1);
    free(is_candidate);
    return weights;
}

/* An index from feederd 0.1.0 does not say whether any item is absent. */
static bool surely_all_are_candidates(const struct kind_plan *plan,
                                      const struct interactions_plan *stream) {
    const json_t *absent = json_object_get(plan->info, "absent_items");
    bool all_present = absent && json_integer_value(absent) == 0;
    return stream->candidates == CANDIDATES_ALL ||
           (stream->candidates == CANDIDATES_PRESENT && all_present);
}

static int find_weights(struct kind_plan *plan, struct interactions_plan *stream,
                        struct error *err) {
    bool by_popularity = stream->sampler == SAMPLER_POPULARITY;
    const void *table = NULL;
    /* Any alpha above 0 already gives weight only to items with training rows. */
    if (!(by_popularity && stream->alpha > 0) && !surely_all_are_candidates(plan, stream)) {
        TRY(shared_table_get(plan, weigh_candidates, (double)stream->candidates, &table, err));
        stream->weights = table;
        if (stream->weights->drawable < stream->sets[0].columns) return 0;
        stream->weights = NULL;
    }
    if (!by_popularity) return 0;

    TRY(shared_table_get(plan, weigh_by_popularity, stream->alpha, &table, err));
    stream->weights = table;
    if (stream->weights->least >= LEAST_WEIGHT) return 0;
    return error_set(err, -EINVAL,
                     "with alpha=%g, the rarest items of this dataset weigh too little to be drawn "
                     "exactly; lower alpha",
                     stream->alpha);
}

/* The users who have every item with training rows are saturated if no other item can be drawn. */
static int find_saturated(const struct kind_plan *plan, struct interactions_plan *stream,
                          struct error *err) {
    stream->drawable = stream->weights ? stream->weights->drawable : stream->sets->columns;
    const char *list = stream->drawable < stream->sets->columns ? "exhausted" : "saturated";
    size_t count = store_count(plan->store, "train", list, sizeof *stream->saturated);
    TRY(STORE_GET(plan->store, "train", list, &stream->saturated, count, err));
    if (count == 0) return 0;

    const struct saturated_user *last = &stream->saturated[count - 1];
    uint32_t user = stream->pairs[last->first_pair].row;
    if (pairset_row_size(stream->sets, user) < stream->drawable) return 0;
    stream->saturated_count = count;
    stream->saturated_pairs = saturated_pairs_before(last) + interactions_train_size(stream, user);
    return 0;
}

int sampler_plan(struct kind_plan *plan, struct interactions_plan *stream, struct error *err) {
    if (stream->sampler == SAMPLER_LOGGED) {
        if (!store_has(plan->store, "logged", "offsets"))
            return error_set(err, -EINVAL,
                             "sampler=\"logged\" needs a dataset with the key 'label', whose rows "
                             "of 0 it draws from");
        TRY(pairset_file_open(&stream->logged, plan->store, "logged", stream->sets->columns, err));
    }
    bool draws = stream->negatives != NEGATIVES_ALL && !stream->published_starts;
    if (draws) TRY(find_weights(plan, stream, err));
    return plan->split == SPLIT_TRAIN ? find_saturated(plan, stream, err) : 0;
}

void sampler_draw(const struct interactions_plan *plan, uint64_t key, const uint32_t *users,
                  const uint64_t *numbers, size_t count, uint32_t *items) {
    negatives_draw(plan->sets, plan->weights, key, users, numbers, count, items);
    if (plan->sampler != SAMPLER_LOGGED) return;
    const struct pairset *logged = &plan->logged;
    uint64_t logged_key = draw_key(key, LOGGED_DRAW);
    for (size_t i = 0; i < count; i++) {
        uint32_t size = pairset_row_size(logged, users[i]);
        if (size)
            items[i] =
                logged
                    ->members[logged->offsets[users[i]] + draw_below(logged_key, numbers[i], size)];
    }
}

void sampler_fill_logged(const struct interactions_plan *plan, const struct row_block *rows,
                         const uint32_t *users) {
    if (plan->sampler != SAMPLER_LOGGED) return;
    bool *is_logged = rows->columns[plan->columns.negative_logged];
    for (size_t i = 0; is_logged && i < rows->count; i++)
        is_logged[i] = sampler_draws_logged(plan, users[i]);
}
