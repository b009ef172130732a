/* plan: from a clicks stream's options to its columns and the arrays that fill them. */
#include <assert.h>

#include "base/fraction.h"
#include "kinds/clicks/clicks.h"
#include "kinds/common/planning.h"

/* Adds the column of a group's ids, whose fields start at index first. With offsets, padding rows
 * hold the id after the group's last. */
static void add_id_column(struct kind_plan *plan, enum field_group group, const uint32_t *sizes,
                          size_t first) {
    struct clicks_plan *clicks = plan->context;
    size_t width = clicks->shape.fields[group];
    uint32_t next_id = 0;
    if (clicks->offsets) {
        for (size_t field = first; field < first + width; field++) {
            clicks->field_offsets[field] = next_id;
            next_id += sizes[field];
        }
    }
    clicks->columns.groups[group] = kind_add_padded_column(
        plan, field_group_names[group], DTYPE_INT32, shape_matrix(width), next_id);
}

static int plan_downsampling(struct kind_plan *plan, struct clicks_plan *clicks,
                             struct error *err) {
    if (plan->split != SPLIT_TRAIN)
        return error_set(
            err, -EINVAL,
            "keep_negatives is for train only, as it would bias a score; leave it out");
    if (!clicks->outcome.has_label)
        return error_set(err, -EINVAL,
                         "keep_negatives needs a label, and the dataset has only targets; name the "
                         "column of clicks in its key 'label' too");
    clicks->click_count = store_count(plan->store, "train", "clicks", sizeof *clicks->clicks);
    clicks->non_click_count = plan->samples - clicks->click_count;
    TRY(STORE_GET(plan->store, "train", "clicks", &clicks->clicks, clicks->click_count, err));
    TRY(STORE_GET(plan->store, "train", "others", &clicks->non_clicks, clicks->non_click_count,
                  err));
    clicks->samples =
        clicks->click_count + fraction_ceil(clicks->keep_negatives, clicks->non_click_count);
    plan->samples = clicks->samples;
    plan->why_scattered = "keep_negatives draws rows from all over the data";
    return 0;
}

/* Finds the lists in a row, whose first single_words belong to the other fields. Sets *words to
 * the number that all the fields take. */
static int locate_lists(struct kind_plan *plan, size_t single_words, size_t *words,
                        struct error *err) {
    struct clicks_plan *clicks = plan->context;
    const struct clicks_list *lists;
    clicks->list_count = store_count(plan->store, "clicks", "lists", sizeof *lists);
    assert(clicks->list_count <= ENCODER_LIST_LIMIT);
    *words = single_words + clicks->list_count;
    if (!clicks->list_count) return 0;

    TRY(STORE_GET(plan->store, "clicks", "lists", &lists, clicks->list_count, err));
    for (size_t i = 0; i < clicks->list_count; i++) {
        clicks->lists[i] = (struct list_plan){.length_word = single_words + i,
                                              .first_word = *words,
                                              .max_length = lists[i].max_length};
        *words += lists[i].max_length;
    }
    return 0;
}

/* The lists are the last of the info's fields, which has the names of their columns. */
static void add_list_columns(struct kind_plan *plan) {
    struct clicks_plan *clicks = plan->context;
    const json_t *fields = json_object_get(plan->info, "fields");
    size_t first_list = json_array_size(fields) - clicks->list_count;
    for (size_t i = 0; i < clicks->list_count; i++) {
        struct list_plan *list = &clicks->lists[i];
        const json_t *names =
            json_object_get(json_array_get(fields, first_list + i), "batch_columns");
        const char *ids_name = json_string_value(json_array_get(names, 0));
        const char *length_name = json_string_value(json_array_get(names, 1));
        list->ids_column =
            kind_add_column(plan, ids_name, DTYPE_INT32, shape_matrix(list->max_length));
        list->length_column = kind_add_column(plan, length_name, DTYPE_INT32, shape_vector());
    }
}

static int read_outcome(const store_t *store, struct clicks_outcome *outcome, struct error *err) {
    *outcome = (struct clicks_outcome){.has_label = true};
    if (!store_has(store, "clicks", "outcome")) return 0;
    const struct clicks_outcome *stored;
    TRY(STORE_GET(store, "clicks", "outcome", &stored, 1, err));
    *outcome = *stored;
    return 0;
}

static void add_outcome_columns(struct kind_plan *plan) {
    struct clicks_plan *clicks = plan->context;
    const struct clicks_outcome *outcome = &clicks->outcome;
    if (outcome->has_label)
        clicks->columns.label = kind_add_column(plan, "label", DTYPE_FLOAT32, shape_vector());
    if (outcome->targets) {
        struct column_shape shape = shape_matrix(outcome->targets);
        clicks->columns.targets = kind_add_column(plan, "targets", DTYPE_FLOAT32, shape);
        clicks->columns.targets_mask = kind_add_column(plan, "targets_mask", DTYPE_BOOL, shape);
    }
    if (outcome->has_weight || clicks->keep_negatives != OPTION_UNSET)
        clicks->columns.weight = kind_add_column(plan, "weight", DTYPE_FLOAT32, shape_vector());
}

/* One column for the ids of all the fields. The length_id of a list is its number. */
static int add_jagged_column(struct kind_plan *plan, size_t single_fields, struct error *err) {
    _Static_assert((int)ENCODER_LIST_LIMIT <= (int)JAGGED_LIST_LIMIT,
                   "any lists fit in one column");
    struct clicks_plan *clicks = plan->context;
    size_t fields = single_fields + clicks->list_count;
    if (!fields)
        return error_set(
            err, -EINVAL,
            "layout=jagged is for ids, and the dataset has only dense fields; leave it "
            "out");
    clicks->columns.values =
        kind_add_column(plan, "values", DTYPE_INT32, shape_jagged(0, fields, clicks->list_count));
    return 0;
}

int clicks_plan(struct kind_plan *plan, struct error *err) {
    struct clicks_plan *clicks = plan->context;
    const struct clicks_shape *shape;
    TRY(STORE_GET(plan->store, "clicks", "shape", &shape, 1, err));
    clicks->shape = *shape;
    const uint32_t *fields = shape->fields;
    size_t id_fields = (size_t)fields[GROUP_DEEP] + fields[GROUP_WIDE];
    const uint32_t *sizes;
    TRY(STORE_GET(plan->store, "clicks", "sizes", &sizes, id_fields, err));

    plan->samples = kind_rows_in(plan, plan->split);
    TRY(locate_lists(plan, id_fields + fields[GROUP_DENSE], &clicks->label_word, err));
    TRY(read_outcome(plan->store, &clicks->outcome, err));
    clicks->row_words = clicks->label_word + clicks_outcome_words(clicks->outcome);
    TRY(STORE_GET(plan->store, split_names[plan->split], "rows", &clicks->rows,
                  plan->samples * clicks->row_words, err));
    plan->locate = clicks_locate;
    plan->sample_bytes = clicks->row_words * sizeof *clicks->rows;
    if (plan->split == SPLIT_INFER) clicks->outcome = (struct clicks_outcome){0};

    if (clicks->layout == LAYOUT_JAGGED) {
        TRY(add_jagged_column(plan, id_fields, err));
    } else {
        add_id_column(plan, GROUP_DEEP, sizes, 0);
        add_id_column(plan, GROUP_WIDE, sizes, fields[GROUP_DEEP]);
    }
    clicks->columns.groups[GROUP_DENSE] =
        kind_add_column(plan, "dense", DTYPE_FLOAT32, shape_matrix(fields[GROUP_DENSE]));
    clicks->columns.row = kind_add_padded_column(plan, "row", DTYPE_INT64, shape_vector(), -1);
    add_outcome_columns(plan);
    if (clicks->keep_negatives != OPTION_UNSET) TRY(plan_downsampling(plan, clicks, err));
    if (clicks->layout == LAYOUT_PADDED) add_list_columns(plan);
    return 0;
}
