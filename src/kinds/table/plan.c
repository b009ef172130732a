/* plan: from a table stream's options to its columns and the arrays that fill them. */
#include <inttypes.h>

#include "kinds/common/planning.h"
#include "kinds/table/table.h"

static int find_arrays(struct kind_plan *plan, struct table_plan *table, struct error *err) {
    const store_t *store = plan->store;
    const char *split = split_names[plan->split];
    const struct table_shape *shape;
    TRY(STORE_GET(store, "table", "shape", &shape, 1, err));
    table->shape = *shape;
    uint64_t words = store_count(store, split, "records", sizeof *table->records);
    table->mean_size = words * sizeof *table->records / MAX(plan->samples, 1);
    uint64_t longest = (uint64_t)RECORD_FIXED_WORDS + shape->has_weight +
                       (shape->has_qid ? RECORD_QID_WORDS : 0) + shape->features;
    table->stride = words == plan->samples * longest ? longest : 0;
    TRY(STORE_GET(store, split, "records", &table->records, words, err));
    TRY(STORE_GET(store, split, "starts", &table->starts, plan->samples, err));
    return STORE_GET(store, split, "sizes", &table->sizes, plan->samples, err);
}

int table_plan(struct kind_plan *plan, struct error *err) {
    struct table_plan *table = plan->context;
    plan->samples = kind_rows_in(plan, plan->split);
    TRY(find_arrays(plan, table, err));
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
    table->columns.row = kind_add_padded_column(plan, "row", DTYPE_INT64, shape_vector(), -1);
    if (table->shape.has_label)
        table->columns.label = kind_add_column(plan, "label", DTYPE_FLOAT32, shape_vector());
    if (table->shape.has_weight)
        table->columns.weight = kind_add_column(plan, "weight", DTYPE_FLOAT32, shape_vector());
    if (table->shape.has_qid)
        table->columns.qid = kind_add_column(plan, "qid", DTYPE_INT64, shape_vector());
    return 0;
}
