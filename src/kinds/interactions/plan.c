/* plan: from an interactions stream's options to its columns and the size of its epoch. */
#include <stdlib.h>

#include "kinds/common/lookup.h"
#include "kinds/common/shared_table.h"
#include "kinds/interactions/interactions.h"

#define USUAL_ALPHA 0.75

enum {
    USUAL_CANDIDATES = 99,
    MOST_POPULAR_CANDIDATES = 1000, /* a row can take time in the square of them */
    MOST_ALPHA = 10,
    LEAST_WEIGHT = 1 << 10, /* so that rounding changes none by more than a thousandth */
};

static int check_options(const struct kind_plan *plan, const struct interactions_plan *own,
                         struct error *err) {
    if (plan->split != SPLIT_TRAIN && own->shape == SHAPE_PAIRWISE)
        return error_set(err, -EINVAL,
                         "shape=\"pairwise\" is for train only; other splits have a row for each "
                         "pair as it is, with negatives=N or negatives=\"all\"");
    if ((own->logq || (own->seen && own->negatives != NEGATIVES_ALL)) &&
        own->shape != SHAPE_PAIRWISE)
        return error_set(err, -EINVAL, "%s needs shape=\"pairwise\", on train",
                         own->logq ? "logq" : "seen");
    if (own->alpha < 0 || own->alpha > MOST_ALPHA)
        return error_set(err, -EINVAL, "alpha must be from 0 to %d, not %g", MOST_ALPHA,
                         own->alpha);
    if (own->sampler == SAMPLER_UNIFORM && own->alpha != USUAL_ALPHA)
        return error_set(err, -EINVAL, "alpha needs sampler=\"popularity\"");
    if (own->sampler == SAMPLER_UNIFORM || plan->split == SPLIT_TRAIN) return 0;
    if (own->negatives == NEGATIVES_ALL || own->listed_starts)
        return error_set(err, -EINVAL, "no negatives are drawn with %s; leave out sampler",
                         own->negatives == NEGATIVES_ALL ? "negatives=\"all\""
                                                         : "test_negatives_path");
    if (own->negatives <= MOST_POPULAR_CANDIDATES) return 0;
    return error_set(
        err, -E2BIG,
        "evaluation draws at most %d negatives by popularity; lower negatives, or rank "
        "with negatives=\"all\"",
        MOST_POPULAR_CANDIDATES);
}

static void find_arrays(struct kind_plan *plan, struct interactions_plan *own) {
    uint32_t item_count = (uint32_t)json_integer_value(json_object_get(plan->info, "num_items"));
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        const char *name = split_names[split];
        if (!stored_pairset(plan->store, name, item_count, &own->sets[own->set_count])) continue;
        if (split == plan->split) own->own_set = own->set_count;
        own->split_pairs[own->set_count] = store_array(plan->store, name, "pairs", NULL);
        own->ranks[own->set_count++] = store_array(plan->store, name, "ranks", NULL);
    }
    own->pairs = own->split_pairs[own->own_set];
    own->counts = store_array(plan->store, "train", "counts", NULL);
    own->listed = store_array(plan->store, split_names[plan->split], "negatives", NULL);
    own->listed_starts =
        store_array(plan->store, split_names[plan->split], "negative_starts", NULL);
}

static void *make_weights(const struct kind_plan *plan) {
    const struct interactions_plan *own = plan->own;
    return weights_new(own->sets, own->counts, own->alpha);
}

static int find_weights(struct kind_plan *plan, struct interactions_plan *own, struct error *err) {
    const void *table;
    TRY(memo_get(plan, make_weights, own->alpha, &table, err));
    own->weights = table;
    if (own->weights->least >= LEAST_WEIGHT) return 0;
    return error_set(err, -EINVAL,
                     "with alpha=%g, the rarest items of this dataset weigh too little to be drawn "
                     "exactly; lower alpha",
                     own->alpha);
}

static void add(struct kind_plan *plan, const char *name, enum dtype dtype) {
    kind_add_column(plan, (struct kind_column){name, .dtype = dtype});
}

static void plan_pairwise(struct kind_plan *plan, struct interactions_plan *own) {
    uint64_t width = (uint64_t)own->negatives;
    own->fill = interactions_fill_pairwise;
    kind_add_column(plan, kind_matrix("negative", DTYPE_INT32, width));
    kind_add_column(plan, kind_matrix("negative_mask", DTYPE_BOOL, width));
    if (!own->logq) return;
    kind_add_column(plan, kind_matrix("negative_logq", DTYPE_FLOAT32, width));
    add(plan, "item_logq", DTYPE_FLOAT32);
    add(plan, "item_logp", DTYPE_FLOAT32);
}

static int plan_training(struct kind_plan *plan, struct interactions_plan *own, struct error *err) {
    size_t size;
    own->drawable = own->weights ? own->weights->drawable : own->sets->columns;
    own->saturated =
        store_array(plan->store, "train",
                    own->drawable < own->sets->columns ? "exhausted" : "saturated", &size);
    own->saturated_count = size / sizeof *own->saturated;
    add(plan, "item", DTYPE_INT32);
    if (own->shape == SHAPE_PAIRWISE) {
        plan_pairwise(plan, own);
        return 0;
    }
    uint64_t saturated_pairs = own->saturated_count * own->drawable,
             group = (uint64_t)own->negatives + 1;
    own->open_samples = (plan->samples - saturated_pairs) * group;
    if (own->open_samples >= UINT64_MAX / group)
        return error_set(err, -E2BIG,
                         "the epoch is too long with this many negatives; lower negatives");
    plan->samples = own->open_samples + saturated_pairs;
    own->fill = interactions_fill_pointwise;
    own->owners = store_array(plan->store, "train", "owners", NULL);
    own->trained = store_array(plan->store, "train", "users", NULL);
    add(plan, "label", DTYPE_FLOAT32);
    return 0;
}

static int plan_evaluation(struct kind_plan *plan, struct interactions_plan *own,
                           struct error *err) {
    if (own->negatives == NEGATIVES_ALL) {
        own->fill = interactions_fill_pairs;
        own->seen = true;
        add(plan, "item", DTYPE_INT32);
        return 0;
    }
    if (own->negatives == OPTION_UNSET) {
        own->negatives = own->listed_starts
                             ? json_integer_value(json_object_get(plan->info, "test_negatives"))
                             : USUAL_CANDIDATES;
        TRY(kind_settle(plan, "negatives", own->negatives, err));
    }
    own->fill = interactions_fill_candidates;
    kind_add_column(plan, kind_matrix("items", DTYPE_INT32, (uint64_t)own->negatives + 1));
    kind_add_column(plan, kind_matrix("items_mask", DTYPE_BOOL, (uint64_t)own->negatives + 1));
    return 0;
}

int interactions_plan(struct kind_plan *plan, struct error *err) {
    struct interactions_plan *own = plan->own;
    find_arrays(plan, own);
    TRY(check_options(plan, own, err));
    if (own->sampler == SAMPLER_POPULARITY) TRY(find_weights(plan, own, err));
    plan->samples = kind_rows_in(plan, plan->split);
    add(plan, "user", DTYPE_INT32);
    TRY((plan->split == SPLIT_TRAIN ? plan_training : plan_evaluation)(plan, own, err));
    own->history_column = plan->column_count;
    if (own->history) {
        struct kind_column history = kind_matrix("history", DTYPE_INT32, (uint64_t)own->history);
        history.pad = (int32_t)own->sets->columns;
        kind_add_column(plan, history);
        kind_add_column(plan, (struct kind_column){"history_length", DTYPE_INT32, .pad = 1});
    }
    own->seen_column = plan->column_count;
    if (own->seen) kind_add_ragged(plan, &interactions_kind, "seen", DTYPE_INT32);
    return 0;
}
