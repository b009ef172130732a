/* plan: from a pairs stream's options to its columns and the arrays that fill them. */
#include <inttypes.h>

#include "base/fraction.h"
#include "kinds/common/planning.h"
#include "kinds/pairs/pairs.h"

enum { PAIRS_PER_ITEM = 10 }; /* in an epoch, unless the option "pairs" is given */

static int find_texts(struct kind_plan *plan, struct pairs_plan *pairs, uint64_t items,
                      struct error *err) {
    const char *split = split_names[plan->split];
    TRY(STORE_GET(plan->store, split, "starts", &pairs->starts, items + 1, err));
    TRY(STORE_GET(plan->store, split, "tokens", &pairs->tokens, pairs->starts[items], err));
    if (plan->split == SPLIT_INFER) return 0;
    return STORE_GET(plan->store, split, "categories", &pairs->categories, items, err);
}

static int find_groups(struct kind_plan *plan, struct pairs_plan *pairs, uint64_t items,
                       struct error *err) {
    const char *split = split_names[plan->split];
    if (plan->split == SPLIT_INFER)
        return error_set(err, -EINVAL, "infer has no categories to pair by; use shape=\"items\"");
    pairs->group_count = (uint32_t)store_count(plan->store, split, "groups", sizeof *pairs->groups);
    TRY(STORE_GET(plan->store, split, "groups", &pairs->groups, pairs->group_count, err));
    TRY(STORE_GET(plan->store, split, "members", &pairs->members, items, err));
    if (pairs->group_count >= 2) return 0;
    return error_set(err, -EINVAL,
                     "pairs need two categories with two items or more, and the %s split has "
                     "%" PRIu32 "; check the key 'category'%s, or use shape=\"items\"",
                     split, pairs->group_count,
                     plan->split == SPLIT_TRAIN ? "" : " and the split's size");
}

static struct column_shape shape_of_tokens(const struct kind_plan *plan,
                                           const struct pairs_plan *pairs) {
    if (pairs->pad == PAD_MAX_LENGTH) return shape_matrix((uint64_t)pairs->max_length);
    const json_t *by_split = json_object_get(plan->info, "longest");
    int64_t longest = json_integer_value(json_object_get(by_split, split_names[plan->split]));
    return shape_trimmed(0, (uint64_t)MIN(pairs->max_length, longest));
}

/* Padding rows have a length of 1, because models cannot take an empty text. */
static size_t add_length_column(struct kind_plan *plan, const char *name) {
    return kind_add_padded_column(plan, name, DTYPE_INT32, shape_vector(), 1);
}

static int plan_pairs(struct kind_plan *plan, struct pairs_plan *pairs, uint64_t items,
                      struct error *err) {
    TRY(find_groups(plan, pairs, items, err));
    if (pairs->pairs == OPTION_UNSET) {
        pairs->pairs = PAIRS_PER_ITEM * (int64_t)items;
        TRY(kind_resolve_option(plan, "pairs", pairs->pairs, err));
    }
    pairs->samples = (uint64_t)pairs->pairs;
    pairs->positives = fraction_ceil(pairs->positive_share, pairs->samples);
    plan->samples = pairs->samples;
    pairs->columns.tokens[SIDE_LEFT] =
        kind_add_column(plan, "left", DTYPE_INT32, shape_of_tokens(plan, pairs));
    pairs->columns.tokens[SIDE_RIGHT] =
        kind_add_column(plan, "right", DTYPE_INT32, shape_of_tokens(plan, pairs));
    pairs->columns.length[SIDE_LEFT] = add_length_column(plan, "left_length");
    pairs->columns.length[SIDE_RIGHT] = add_length_column(plan, "right_length");
    pairs->columns.item[SIDE_LEFT] =
        kind_add_column(plan, "left_item", DTYPE_INT32, shape_vector());
    pairs->columns.item[SIDE_RIGHT] =
        kind_add_column(plan, "right_item", DTYPE_INT32, shape_vector());
    pairs->columns.label = kind_add_column(plan, "label", DTYPE_FLOAT32, shape_vector());
    return 0;
}

static int plan_items(struct kind_plan *plan, struct pairs_plan *pairs, uint64_t items,
                      struct error *err) {
    if (pairs->pairs != OPTION_UNSET)
        return error_set(err, -EINVAL, "shape=\"items\" gives each text once; leave out pairs");
    plan->samples = items;
    pairs->columns.tokens[SIDE_LEFT] =
        kind_add_column(plan, "tokens", DTYPE_INT32, shape_of_tokens(plan, pairs));
    pairs->columns.length[SIDE_LEFT] = add_length_column(plan, "length");
    pairs->columns.item[SIDE_LEFT] = kind_add_column(plan, "item", DTYPE_INT32, shape_vector());
    if (plan->split != SPLIT_INFER)
        pairs->columns.category = kind_add_column(plan, "category", DTYPE_INT32, shape_vector());
    return 0;
}

int pairs_plan(struct kind_plan *plan, struct error *err) {
    struct pairs_plan *pairs = plan->context;
    uint64_t items = kind_rows_in(plan, plan->split);
    TRY(find_texts(plan, pairs, items, err));
    pairs->first_item = (uint32_t)kind_rows_before(plan);
    if (pairs->shape == SHAPE_PAIRS) return plan_pairs(plan, pairs, items, err);
    return plan_items(plan, pairs, items, err);
}
