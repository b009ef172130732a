/* plan: from an interactions stream's options to its columns and the size of its epoch. */
#include <stdlib.h>

#include "kinds/common/pairset_file.h"
#include "kinds/common/planning.h"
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

/* Appends a split that has rows to the plan's sets. */
static int find_split(struct kind_plan *plan, struct interactions_plan *own, enum split split,
                      uint32_t item_count, struct error *err) {
    const char *name = split_names[split];
    uint64_t rows = kind_rows_in(plan, split);
    size_t set = own->set_count++;
    if (split == plan->split) own->own_set = set;
    TRY(pairset_file_open(&own->sets[set], plan->store, name, item_count, err));
    TRY(STORE_GET(plan->store, name, "pairs", &own->split_pairs[set], rows, err));
    if (!store_has(plan->store, name, "ranks")) return 0;
    return STORE_GET(plan->store, name, "ranks", &own->ranks[set], rows, err);
}

static int find_arrays(struct kind_plan *plan, struct interactions_plan *own, struct error *err) {
    uint32_t item_count = (uint32_t)json_integer_value(json_object_get(plan->info, "num_items"));
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (kind_rows_in(plan, split)) TRY(find_split(plan, own, split, item_count, err));
    own->pairs = own->split_pairs[own->own_set];
    TRY(STORE_GET(plan->store, "train", "counts", &own->counts, item_count, err));
    const char *name = split_names[plan->split];
    if (!store_has(plan->store, name, "negative_starts")) return 0;
    uint64_t rows = kind_rows_in(plan, plan->split);
    TRY(STORE_GET(plan->store, name, "negative_starts", &own->listed_starts, rows + 1, err));
    return STORE_GET(plan->store, name, "negatives", &own->listed, own->listed_starts[rows], err);
}

/* The arrays that give the user of a training pair without reading the pair. */
static int find_user_runs(struct kind_plan *plan, struct interactions_plan *own,
                          struct error *err) {
    uint64_t entries = divide_up(kind_rows_in(plan, SPLIT_TRAIN), RUN_INDEX_PLACES);
    TRY(STORE_GET(plan->store, "train", "owners", &own->owners, entries, err));
    uint64_t cold_users = (uint64_t)json_integer_value(json_object_get(plan->info, "cold_users"));
    if (!cold_users) return 0;
    return STORE_GET(plan->store, "train", "users", &own->trained, own->sets->rows - cold_users,
                     err);
}

static void *make_weights(const struct kind_plan *plan) {
    const struct interactions_plan *own = plan->context;
    return weights_new(own->sets, own->counts, own->alpha);
}

static int find_weights(struct kind_plan *plan, struct interactions_plan *own, struct error *err) {
    const void *table;
    TRY(shared_table_get(plan, make_weights, own->alpha, &table, err));
    own->weights = table;
    if (own->weights->least >= LEAST_WEIGHT) return 0;
    return error_set(err, -EINVAL,
                     "with alpha=%g, the rarest items of this dataset weigh too little to be drawn "
                     "exactly; lower alpha",
                     own->alpha);
}

static void plan_pairwise(struct kind_plan *plan, struct interactions_plan *own) {
    uint64_t width = (uint64_t)own->negatives;
    own->fill = interactions_fill_pairwise;
    kind_add_column(plan, "negative", DTYPE_INT32, shape_matrix(width));
    kind_add_column(plan, "negative_mask", DTYPE_BOOL, shape_matrix(width));
    if (!own->logq) return;
    kind_add_column(plan, "negative_logq", DTYPE_FLOAT32, shape_matrix(width));
    kind_add_column(plan, "item_logq", DTYPE_FLOAT32, shape_vector());
    kind_add_column(plan, "item_logp", DTYPE_FLOAT32, shape_vector());
}

static int plan_training(struct kind_plan *plan, struct interactions_plan *own, struct error *err) {
    own->drawable = own->weights ? own->weights->drawable : own->sets->columns;
    const char *list = own->drawable < own->sets->columns ? "exhausted" : "saturated";
    own->saturated_count = store_count(plan->store, "train", list, sizeof *own->saturated);
    TRY(STORE_GET(plan->store, "train", list, &own->saturated, own->saturated_count, err));
    kind_add_column(plan, "item", DTYPE_INT32, shape_vector());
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
    TRY(find_user_runs(plan, own, err));
    kind_add_column(plan, "label", DTYPE_FLOAT32, shape_vector());
    return 0;
}

static int plan_evaluation(struct kind_plan *plan, struct interactions_plan *own,
                           struct error *err) {
    if (own->negatives == NEGATIVES_ALL) {
        own->fill = interactions_fill_pairs;
        own->seen = true;
        kind_add_column(plan, "item", DTYPE_INT32, shape_vector());
        return 0;
    }
    if (own->negatives == OPTION_UNSET) {
        own->negatives = own->listed_starts
                             ? json_integer_value(json_object_get(plan->info, "test_negatives"))
                             : USUAL_CANDIDATES;
        TRY(kind_resolve_option(plan, "negatives", own->negatives, err));
    }
    own->fill = interactions_fill_candidates;
    kind_add_column(plan, "items", DTYPE_INT32, shape_matrix((uint64_t)own->negatives + 1));
    kind_add_column(plan, "items_mask", DTYPE_BOOL, shape_matrix((uint64_t)own->negatives + 1));
    return 0;
}

int interactions_plan(struct kind_plan *plan, struct error *err) {
    struct interactions_plan *own = plan->context;
    TRY(find_arrays(plan, own, err));
    TRY(check_options(plan, own, err));
    if (own->sampler == SAMPLER_POPULARITY) TRY(find_weights(plan, own, err));
    plan->samples = kind_rows_in(plan, plan->split);
    kind_add_column(plan, "user", DTYPE_INT32, shape_vector());
    TRY((plan->split == SPLIT_TRAIN ? plan_training : plan_evaluation)(plan, own, err));
    if (own->history) {
        own->history_column = kind_add_padded_column(
            plan, "history", DTYPE_INT32, shape_matrix((uint64_t)own->history), own->sets->columns);
        kind_add_padded_column(plan, "history_length", DTYPE_INT32, shape_vector(), 1);
    }
    if (own->seen)
        own->seen_column = kind_add_column(plan, "seen", DTYPE_INT32,
                                           kind_measure_ragged(plan, &interactions_kind, 0));
    return 0;
}
