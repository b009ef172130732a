/* plan: from a pairs stream's options to its columns and the arrays that fill them. */
#include <inttypes.h>

#include "base/fraction.h"
#include "kinds/common/planning.h"
#include "kinds/pairs/pairs.h"

enum { PAIRS_PER_ITEM = 10 }; /* in an epoch, unless the option "pairs" is given */

/* The stream's split's value in an info field that has one for each split. */
static uint64_t info_of_split(const struct kind_plan *plan, const char *field) {
    const json_t *by_split = json_object_get(plan->info, field);
    return (uint64_t)json_integer_value(json_object_get(by_split, split_names[plan->split]));
}

static uint32_t items_in(const struct kind_plan *plan, enum split split) {
    uint64_t starts = store_count(plan->store, split_names[split], "starts", sizeof(uint64_t));
    return (uint32_t)(MAX(starts, 1) - 1);
}

static int find_texts(const struct kind_plan *plan, struct pairs_plan *pairs, struct error *err) {
    const char *split = split_names[plan->split];
    for (enum split earlier = SPLIT_TRAIN; earlier < plan->split; earlier++)
        pairs->first_item += items_in(plan, earlier);
    uint64_t items = items_in(plan, plan->split);
    pairs->item_count = (uint32_t)items;
    TRY(STORE_GET(plan->store, split, "starts", &pairs->starts, items + 1, err));
    return STORE_GET(plan->store, split, "tokens", &pairs->tokens, pairs->starts[items], err);
}

static int find_categories(const struct kind_plan *plan, struct pairs_plan *pairs,
                           struct error *err) {
    const store_t *store = plan->store;
    const char *split = split_names[plan->split];
    TRY(STORE_GET(store, split, "categories", &pairs->categories, pairs->item_count, err));
    pairs->group_count = (uint32_t)store_count(store, split, "groups", sizeof *pairs->groups);
    TRY(STORE_GET(store, split, "groups", &pairs->groups, pairs->group_count, err));
    pairs->member_count = (uint32_t)store_count(store, split, "members", sizeof *pairs->members);
    return STORE_GET(store, split, "members", &pairs->members, pairs->member_count, err);
}

static int find_ready_rows(const struct kind_plan *plan, struct pairs_plan *pairs,
                           struct error *err) {
    const store_t *store = plan->store;
    const char *split = split_names[plan->split];
    pairs->first_row = (uint32_t)kind_rows_before(plan);
    TRY(STORE_GET(store, "ready", "form", &pairs->form, 1, err));
    TRY(STORE_GET(store, split, "rows", &pairs->rows, kind_rows_in(plan, plan->split), err));
    uint64_t listed = store_count(store, split, "lists", sizeof *pairs->lists);
    TRY(STORE_GET(store, split, "lists", &pairs->lists, listed, err));
    return STORE_GET(store, split, "is_left", &pairs->is_left, pairs->item_count, err);
}

static int use_pretrained_tokenizer(const struct kind_plan *plan, struct pairs_plan *pairs,
                                    struct error *err) {
    const struct special_tokens *specials;
    TRY(STORE_GET(plan->store, "subwords", "specials", &specials, 1, err));
    pairs->specials = *specials;
    if (pairs->unknown == UNKNOWN_DROP)
        return error_set(err, -EINVAL,
                         "unknown=\"drop\" is for a vocabulary of words, and a pretrained model "
                         "expects its tokenizer's ids as they are; leave out unknown");
    uint32_t count = specials->leading + specials->trailing;
    if (pairs->max_length > count) return 0;
    return error_set(err, -EINVAL,
                     "max_length=%" PRId64 " leaves no room for text beside the tokenizer's "
                     "%" PRIu32 " special tokens; raise it",
                     pairs->max_length, count);
}

/* The width of a matrix of tokens that is not trimmed to its batch. */
static uint64_t greatest_width(const struct kind_plan *plan, const struct pairs_plan *pairs) {
    if (pairs->pad == PAD_MAX_LENGTH) return (uint64_t)pairs->max_length;
    return MIN((uint64_t)pairs->max_length, info_of_split(plan, "longest"));
}

static const struct side_names {
    const char *tokens, *length, *mask, *item;
} item_names = {"tokens", "length", "mask", "item"},
  side_names[PAIRS_SIDES] = {{"left", "left_length", "left_mask", "left_item"},
                             {"right", "right_length", "right_mask", "right_item"},
                             {"negative", "negative_length", "negative_mask", "negative_item"}};

static bool has_lists_of_negatives(const struct pairs_plan *pairs, enum pairs_side side) {
    return side == SIDE_NEGATIVE && pairs->shape == SHAPE_CONTRASTIVE;
}

/* The shape of a column with a value for each token of a side. A cube cannot be trimmed. */
static struct column_shape shape_per_token(const struct kind_plan *plan,
                                           const struct pairs_plan *pairs, enum pairs_side side) {
    uint64_t width = greatest_width(plan, pairs);
    if (has_lists_of_negatives(pairs, side)) return shape_cube(pairs->row_negatives, width);
    return pairs->pad == PAD_LONGEST ? shape_trimmed(0, width) : shape_matrix(width);
}

static struct column_shape shape_per_text(const struct pairs_plan *pairs, enum pairs_side side) {
    return has_lists_of_negatives(pairs, side) ? shape_matrix(pairs->row_negatives)
                                               : shape_vector();
}

/* Adds the columns of the first count sides. In padding rows the lengths are 1 and the masks are
 * all ones, because models cannot take an empty text. */
static void add_text_columns(struct kind_plan *plan, struct pairs_plan *pairs,
                             const struct side_names *names, enum pairs_side count) {
    struct side_columns *columns = pairs->columns.sides;
    for (enum pairs_side side = 0; side < count; side++)
        columns[side].tokens =
            kind_add_padded_column(plan, names[side].tokens, DTYPE_INT32,
                                   shape_per_token(plan, pairs, side), pairs->specials.pad_id);
    for (enum pairs_side side = 0; side < count; side++)
        columns[side].length = kind_add_padded_column(plan, names[side].length, DTYPE_INT32,
                                                      shape_per_text(pairs, side), 1);
    for (enum pairs_side side = 0; pairs->masks && side < count; side++)
        columns[side].mask = kind_add_padded_column(plan, names[side].mask, DTYPE_INT32,
                                                    shape_per_token(plan, pairs, side), 1);
    for (enum pairs_side side = 0; side < count; side++)
        columns[side].item =
            kind_add_column(plan, names[side].item, DTYPE_INT32, shape_per_text(pairs, side));
}

static void add_pair_columns(struct kind_plan *plan, struct pairs_plan *pairs) {
    add_text_columns(plan, pairs, side_names, pairs->row_negatives ? PAIRS_SIDES : SIDE_NEGATIVE);
    if (pairs->rows) pairs->columns.row = kind_add_column(plan, "row", DTYPE_INT32, shape_vector());
}

/* For a stream whose samples are given by the data, as what says. */
static int refuse_drawing_options(const struct pairs_plan *pairs, const char *what,
                                  struct error *err) {
    if (pairs->pairs != OPTION_UNSET) return error_set(err, -EINVAL, "%s; leave out pairs", what);
    if (pairs->positive_share != FRACTION_ONE / 2)
        return error_set(err, -EINVAL, "%s; leave out positive_share", what);
    return 0;
}

/* Negatives that a row does not list are drawn from the other categories. */
static int plan_negatives(struct kind_plan *plan, const struct pairs_plan *pairs,
                          struct error *err) {
    uint64_t listed = info_of_split(plan, "fewest_negatives");
    if (pairs->row_negatives > listed)
        plan->why_scattered =
            "the negatives that a row does not list are drawn from all over the data";
    uint32_t first = pairs->members[0];
    uint32_t last = pairs->members[pairs->member_count - 1];
    if (pairs->row_negatives <= listed || pairs->categories[first] != pairs->categories[last])
        return 0;
    if (!pairs->rows)
        return error_set(err, -EINVAL,
                         "negatives come from other categories, and the %s split has only one; "
                         "check the key 'category', or leave out negatives",
                         split_names[plan->split]);
    return error_set(err, -EINVAL,
                     "a row of the %s split lists only %" PRIu64 " negatives, and no more can be "
                     "drawn, as shared texts join all its rows in one category; use "
                     "shape=\"contrastive\" with negatives=%" PRIu64,
                     split_names[plan->split], listed, listed);
}

static int plan_drawn_pairs(struct kind_plan *plan, struct pairs_plan *pairs, struct error *err) {
    if (plan->split == SPLIT_INFER)
        return error_set(err, -EINVAL, "infer has no categories to pair by; use shape=\"items\"");
    if (pairs->group_count < 2)
        return error_set(err, -EINVAL,
                         "pairs need two categories with two items or more, and the %s split has "
                         "%" PRIu32 "; check the key 'category'%s, or use shape=\"items\"",
                         split_names[plan->split], pairs->group_count,
                         plan->split == SPLIT_TRAIN ? "" : " and the split's size");
    if (pairs->pairs == OPTION_UNSET) {
        pairs->pairs = PAIRS_PER_ITEM * (int64_t)pairs->item_count;
        TRY(kind_resolve_option(plan, "pairs", pairs->pairs, err));
    }
    pairs->samples = (uint64_t)pairs->pairs;
    pairs->positives = fraction_ceil(pairs->positive_share, pairs->samples);
    plan->samples = pairs->samples;
    add_pair_columns(plan, pairs);
    pairs->columns.label = kind_add_column(plan, "label", DTYPE_FLOAT32, shape_vector());
    return 0;
}

static int plan_ready_pairs(struct kind_plan *plan, struct pairs_plan *pairs, struct error *err) {
    TRY(refuse_drawing_options(pairs, "an epoch of ready pairs gives each row once", err));
    bool is_labelled = plan->split != SPLIT_INFER;
    if (is_labelled && pairs->form->has_negatives) {
        pairs->row_negatives = 1;
        TRY(plan_negatives(plan, pairs, err));
    }
    plan->samples = kind_rows_in(plan, plan->split);
    add_pair_columns(plan, pairs);
    if (is_labelled)
        pairs->columns.label = kind_add_column(plan, "label", DTYPE_FLOAT32, shape_vector());
    return 0;
}

static int check_matches(const struct kind_plan *plan, const struct pairs_plan *pairs,
                         struct error *err) {
    if (plan->split == SPLIT_INFER)
        return error_set(err, -EINVAL, "infer has no categories to contrast; leave out shape");
    if (pairs->rows && pairs->form->has_labels)
        return error_set(err, -EINVAL,
                         "shape=\"contrastive\" takes every row for a match, but these rows have "
                         "labels; use shape=\"pairs\", or keep only the matches in the files and "
                         "remove the key 'label'");
    if (pairs->group_count) return 0;
    return error_set(err, -EINVAL,
                     "shape=\"contrastive\" needs a category with two items or more, and the %s "
                     "split has none; check the key 'category'",
                     split_names[plan->split]);
}

static int plan_contrastive(struct kind_plan *plan, struct pairs_plan *pairs, struct error *err) {
    TRY(check_matches(plan, pairs, err));
    TRY(refuse_drawing_options(pairs, "shape=\"contrastive\" gives each left once, with a match",
                               err));
    pairs->row_negatives = (uint32_t)pairs->negatives;
    TRY(plan_negatives(plan, pairs, err));
    plan->samples = kind_rows_in(plan, plan->split);
    add_pair_columns(plan, pairs);
    struct side_columns *sides = pairs->columns.sides;
    sides[SIDE_LEFT].category = kind_add_column(plan, "category", DTYPE_INT32, shape_vector());
    if (pairs->row_negatives)
        sides[SIDE_NEGATIVE].category = kind_add_column(plan, "negative_category", DTYPE_INT32,
                                                        shape_per_text(pairs, SIDE_NEGATIVE));
    return 0;
}

static int plan_items(struct kind_plan *plan, struct pairs_plan *pairs, struct error *err) {
    if (pairs->pairs != OPTION_UNSET)
        return error_set(err, -EINVAL, "shape=\"items\" gives each text once; leave out pairs");
    plan->samples = pairs->item_count;
    add_text_columns(plan, pairs, &item_names, 1);
    if (plan->split != SPLIT_INFER)
        pairs->columns.sides[SIDE_LEFT].category =
            kind_add_column(plan, "category", DTYPE_INT32, shape_vector());
    if (pairs->rows)
        pairs->columns.is_left = kind_add_column(plan, "is_left", DTYPE_BOOL, shape_vector());
    return 0;
}

/* Infer is served as its files have it: as pairs, or as single texts. */
static int resolve_infer_shape(struct kind_plan *plan, struct pairs_plan *pairs,
                               struct error *err) {
    pairs->shape = pairs->rows ? SHAPE_PAIRS : SHAPE_ITEMS;
    json_t *shape = json_string(pairs->rows ? "pairs" : "items");
    return json_object_set_new(plan->resolved, "shape", shape) < 0 ? error_memory(err) : 0;
}

static void clear_columns(struct pairs_plan *pairs) {
    for (enum pairs_side side = 0; side < PAIRS_SIDES; side++)
        pairs->columns.sides[side] =
            (struct side_columns){NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN, NO_COLUMN};
    pairs->columns.label = NO_COLUMN;
    pairs->columns.row = NO_COLUMN;
    pairs->columns.is_left = NO_COLUMN;
}

/* The bytes of the texts and their starts, for each item or each ready pair. */
static uint64_t mean_row_bytes(const struct kind_plan *plan, const struct pairs_plan *pairs) {
    uint64_t bytes = pairs->starts[pairs->item_count] * sizeof *pairs->tokens +
                     pairs->item_count * sizeof *pairs->starts;
    bool has_ready_rows = pairs->rows && pairs->shape != SHAPE_ITEMS;
    uint64_t rows = has_ready_rows ? kind_rows_in(plan, plan->split) : pairs->item_count;
    return bytes / MAX(rows, 1);
}

int pairs_plan(struct kind_plan *plan, struct error *err) {
    struct pairs_plan *pairs = plan->context;
    TRY(find_texts(plan, pairs, err));
    if (plan->split != SPLIT_INFER) TRY(find_categories(plan, pairs, err));
    if (store_has(plan->store, "ready", "form")) TRY(find_ready_rows(plan, pairs, err));
    if (store_has(plan->store, "subwords", "specials"))
        TRY(use_pretrained_tokenizer(plan, pairs, err));
    if (pairs->shape == OPTION_UNSET) TRY(resolve_infer_shape(plan, pairs, err));

    plan->locate = pairs_locate;
    plan->sample_bytes = mean_row_bytes(plan, pairs);
    clear_columns(pairs);
    if (!pairs->rows && pairs->shape != SHAPE_ITEMS)
        plan->why_scattered = "the texts of a pair are drawn by category, from all over the data";
    if (pairs->shape == SHAPE_CONTRASTIVE) return plan_contrastive(plan, pairs, err);
    if (pairs->negatives)
        return error_set(err, -EINVAL,
                         "negatives is for shape=\"contrastive\"; give that, or leave it out");
    if (pairs->shape == SHAPE_ITEMS) return plan_items(plan, pairs, err);
    return pairs->rows ? plan_ready_pairs(plan, pairs, err) : plan_drawn_pairs(plan, pairs, err);
}
