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
    assert(shape.chunk_size > 0);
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

/* The samples whose lengths have the same number of leading zero bits. The longest of them is under
 * twice as long as the shortest. */
struct length_class {
    uint64_t samples;
    uint64_t total_length;
    uint64_t longest;
};

enum { LENGTH_CLASSES = 64 };

static void classify_lengths(const struct kind_plan *plan, const struct kind *kind,
                             size_t length_id, size_t attribute, struct length_class *classes) {
    for (uint64_t first = 0; first < plan->samples; first += SAMPLE_BLOCK) {
        uint64_t samples[SAMPLE_BLOCK];
        int64_t lengths[SAMPLE_BLOCK];
        size_t count = MIN(plan->samples - first, SAMPLE_BLOCK);
        for (size_t i = 0; i < count; i++) samples[i] = first + i;
        struct row_block rows = {.attribute = attribute, .samples = samples, .count = count};
        kind->row_lengths(plan->context, &rows, length_id, lengths);
        for (size_t i = 0; i < count; i++) {
            uint64_t length = (uint64_t)lengths[i];
            struct length_class *group = &classes[__builtin_clzll(length | 1)];
            group->samples++;
            group->total_length += length;
            group->longest = MAX(group->longest, length);
        }
    }
}

/* Fills one batch from the classes with the longest samples. That is at most twice the true worst
 * case, whereas batch_size times the longest sample can be far more. */
static uint64_t bound_values(const struct length_class *classes, uint64_t batch_size) {
    uint64_t values = 0;
    uint64_t rows_left = batch_size;
    for (size_t i = 0; i < LENGTH_CLASSES; i++) {
        uint64_t taken = MIN(rows_left, classes[i].samples);
        values += MIN(classes[i].total_length, taken * classes[i].longest);
        rows_left -= taken;
    }
    return values;
}

struct column_shape kind_measure_ragged(const struct kind_plan *plan, const struct kind *kind,
                                        size_t length_id) {
    assert(kind->row_lengths);
    uint64_t most_values = 0;
    for (size_t attribute = 0; attribute < MAX(plan->attribute.count, 1); attribute++) {
        struct length_class classes[LENGTH_CLASSES] = {0};
        classify_lengths(plan, kind, length_id, attribute, classes);
        uint64_t values = bound_values(classes, plan->batch_size);
        most_values = MAX(most_values, values);
    }
    return shape_ragged(length_id, most_values);
}

void kind_plan_free(struct kind_plan *plan) {
    shared_table_release(plan);
    free(plan->columns);
    plan->columns = NULL;
    plan->column_count = 0;
}
