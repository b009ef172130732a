#include "kinds/common/planning.h"

#include <assert.h>
#include <stdlib.h>

#include "kinds/common/shared_table.h"

uint64_t kind_rows_in(const struct kind_plan *plan, enum split split) {
    const json_t *rows = json_object_get(plan->info, "rows");
    return (uint64_t)json_integer_value(json_object_get(rows, split_names[split]));
}

uint64_t kind_rows_before(const struct kind_plan *plan) {
    uint64_t rows = 0;
    for (enum split earlier = SPLIT_TRAIN; earlier < plan->split; earlier++)
        rows += kind_rows_in(plan, earlier);
    return rows;
}

int kind_resolve_option(struct kind_plan *plan, const char *option, int64_t value,
                        struct error *err) {
    if (json_object_set_new(plan->resolved, option, json_integer(value)) < 0)
        return error_memory(err);
    return 0;
}

size_t kind_add_column(struct kind_plan *plan, const char *name, enum dtype dtype,
                       struct column_shape shape) {
    return kind_add_padded_column(plan, name, dtype, shape, 0);
}

size_t kind_add_padded_column(struct kind_plan *plan, const char *name, enum dtype dtype,
                              struct column_shape shape, double pad) {
    assert(shape.chunk_size > 0 && plan->column_count < COLUMN_LIMIT);
    size_t index = plan->column_count;
    struct batch_column *columns = reallocarray(plan->columns, index + 1, sizeof *columns);
    if (!columns) {
        plan->out_of_memory = true;
        return index;
    }
    columns[index] =
        (struct batch_column){.name = name, .dtype = dtype, .shape = shape, .pad = pad};
    plan->columns = columns;
    plan->column_count++;
    return index;
}

void kind_plan_free(struct kind_plan *plan) {
    shared_table_release(plan);
    free(plan->columns);
    plan->columns = NULL;
    plan->column_count = 0;
}
