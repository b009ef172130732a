/* plan: from a table stream's options to its columns and the arrays that fill them. */
#include <inttypes.h>

#include "kinds/common/planning.h"
#include "kinds/table/table.h"

static int find_records(struct kind_plan *plan, struct table_plan *table, struct error *err) {
    uint64_t rows = kind_rows_in(plan, plan->split);
    const store_t *store = plan->store;
    const char *split = split_names[plan->split];
    const struct table_shape *shape;
    TRY(STORE_GET(store, "table", "shape", &shape, 1, err));
    table->shape = *shape;
    uint64_t words = store_count(store, split, "records", sizeof *table->records);
    table->row_count = rows;
    table->word_count = words;
    table->mean_size = words * sizeof *table->records / MAX(rows, 1);
    uint64_t longest = (uint64_t)RECORD_FIXED_WORDS + shape->has_weight +
                       (shape->has_qid ? RECORD_QID_WORDS : 0) + shape->features;
    table->stride = words == rows * longest ? longest : 0;
    TRY(STORE_GET(store, split, "records", &table->records, words, err));
    TRY(STORE_GET(store, split, "starts", &table->starts, rows, err));
    return STORE_GET(store, split, "sizes", &table->sizes, rows, err);
}

/* Adds the columns that have one value for each row of the table. */
static void add_row_columns(struct kind_plan *plan, struct table_plan *table,
                            struct column_shape shape) {
    table->columns.row = kind_add_padded_column(plan, "row", DTYPE_INT64, shape, -1);
    if (table->shape.has_label)
        table->columns.label = kind_add_column(plan, "label", DTYPE_FLOAT32, shape);
    if (table->shape.has_weight)
        table->columns.weight = kind_add_column(plan, "weight", DTYPE_FLOAT32, shape);
}

static int plan_rows(struct kind_plan *plan, struct table_plan *table, struct error *err) {
    if (table->max_length != OPTION_UNSET)
        return error_set(err, -EINVAL, "max_length needs shape=\"groups\"");
    plan->samples = kind_rows_in(plan, plan->split);
    if (table->layout == LAYOUT_SPARSE) {
        struct column_shape present = shape_ragged(0);
        table->columns.values = kind_add_column(plan, "values", DTYPE_FLOAT32, present);
        table->columns.indices = kind_add_column(plan, "indices", DTYPE_INT32, present);
    } else if (table->shape.features > BATCH_LIMIT / sizeof(float) / plan->batch_size) {
        return error_set(err, -E2BIG,
                         "a dense batch of %" PRIu64
                         " rows of %u features is larger than 256 MiB, the "
                         "limit; use layout=\"sparse\", or lower batch_size",
                         plan->batch_size, table->shape.features);
    } else {
        table->columns.features =
            kind_add_column(plan, "features", DTYPE_FLOAT32, shape_matrix(table->shape.features));
    }
    add_row_columns(plan, table, shape_vector());
    if (table->shape.has_qid)
        table->columns.qid = kind_add_column(plan, "qid", DTYPE_INT64, shape_vector());
    return 0;
}

static int find_queries(struct kind_plan *plan, struct table_plan *table, struct error *err) {
    const store_t *store = plan->store;
    const char *split = split_names[plan->split];
    if (!table->shape.has_qid)
        return error_set(err, -EINVAL,
                         "shape=\"groups\" needs queries, and this table has none; name their "
                         "column in the config key 'qid'");
    if (store_layout(store) == 0)
        return error_set(err, -EINVAL,
                         "an earlier release indexed this version of the data, without its groups; "
                         "have it indexed again from its files, or use shape=\"rows\"");
    uint64_t start_count = store_count(store, split, "query_starts", sizeof *table->query_starts);
    plan->samples = MAX(start_count, 2) - 1;
    TRY(STORE_GET(store, split, "query_starts", &table->query_starts, plan->samples + 1, err));
    if (!store_has(store, split, "query_rows")) return 0;
    plan->why_scattered = "the rows of a query are not next to each other in the files";
    uint64_t rows = kind_rows_in(plan, plan->split);
    return STORE_GET(store, split, "query_rows", &table->query_rows, rows, err);
}

static int settle_max_length(struct kind_plan *plan, struct table_plan *table, struct error *err) {
    const char *split = split_names[plan->split];
    const json_t *by_split = json_object_get(plan->info, "longest_query");
    int64_t longest = json_integer_value(json_object_get(by_split, split));
    if (table->max_length == OPTION_UNSET) {
        table->max_length = longest;
        return kind_resolve_option(plan, "max_length", longest, err);
    }
    if (plan->split == SPLIT_TRAIN || table->max_length >= longest) return 0;
    return error_set(err, -EINVAL,
                     "the longest query of the %s split has %" PRId64 " rows, and max_length is "
                     "%" PRId64
                     "; evaluation leaves out no row, so raise max_length or leave it out",
                     split, longest, table->max_length);
}

static int plan_groups(struct kind_plan *plan, struct table_plan *table, struct error *err) {
    if (table->layout == LAYOUT_SPARSE)
        return error_set(err, -EINVAL, "shape=\"groups\" is always dense; leave out layout");
    TRY(find_queries(plan, table, err));
    TRY(settle_max_length(plan, table, err));
    uint64_t length = (uint64_t)table->max_length;
    struct column_shape cube = shape_cube(length, table->shape.features);
    table->columns.features = kind_add_column(plan, "features", DTYPE_FLOAT32, cube);
    add_row_columns(plan, table, shape_matrix(length));
    table->columns.items_mask =
        kind_add_column(plan, "items_mask", DTYPE_BOOL, shape_matrix(length));
    table->columns.qid = kind_add_column(plan, "qid", DTYPE_INT64, shape_vector());
    return 0;
}

int table_plan(struct kind_plan *plan, struct error *err) {
    struct table_plan *table = plan->context;
    TRY(find_records(plan, table, err));
    bool has_groups = table->sample_shape == SHAPE_GROUPS;
    TRY(has_groups ? plan_groups(plan, table, err) : plan_rows(plan, table, err));
    plan->locate = table_locate;
    plan->sample_bytes = table->word_count * sizeof *table->records / plan->samples;
    return 0;
}
