/* What kind.h offers to every kind's plan. */
#include <assert.h>

#include "kinds/kind.h"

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

int kind_settle(struct kind_plan *plan, const char *option, int64_t value, struct error *err) {
    return json_object_set_new(plan->resolved, option, json_integer(value)) < 0 ? error_memory(err)
                                                                                : 0;
}

void kind_add_column(struct kind_plan *plan, struct kind_column column) {
    assert(plan->column_count < KIND_COLUMN_LIMIT);
    plan->columns[plan->column_count++] = column;
}

static uint64_t bound_values(const struct kind_plan *plan, const struct kind *kind, size_t turn) {
    /* Samples are classed by the bit length of their size, and the largest classes fill a batch.
     * That is within twice the true worst case, where batch_size times the largest is not. */
    struct {
        uint64_t count, total, largest;
    } classes[64] = {0};
    for (uint64_t first = 0; first < plan->samples; first += SAMPLE_BLOCK) {
        uint64_t samples[SAMPLE_BLOCK], count = MIN(plan->samples - first, SAMPLE_BLOCK);
        int64_t sizes[SAMPLE_BLOCK];
        for (size_t i = 0; i < count; i++) samples[i] = first + i;
        kind->size(plan->own, &(struct kind_rows){.turn = turn, .samples = samples, .count = count},
                   sizes);
        for (size_t i = 0; i < count; i++) {
            uint64_t size = (uint64_t)sizes[i];
            int class = __builtin_clzll(size | 1);
            classes[class].count++;
            classes[class].total += size;
            classes[class].largest = MAX(classes[class].largest, size);
        }
    }
    uint64_t values = 0;
    for (uint64_t class = 0, room = plan->batch_size; class < COUNT_OF(classes); class ++) {
        uint64_t taken = MIN(room, classes[class].count);
        values += MIN(classes[class].total, taken * classes[class].largest);
        room -= taken;
    }
    return values;
}

void kind_add_ragged(struct kind_plan *plan, const struct kind *kind, const char *name,
                     enum dtype dtype) {
    struct kind_column column = {name, dtype, .ragged = true};
    for (size_t turn = 0; turn < MAX(plan->turns.count, 1); turn++) {
        uint64_t values = bound_values(plan, kind, turn);
        column.most_values = MAX(column.most_values, values);
    }
    kind_add_column(plan, column);
}

void kind_add_beside(struct kind_plan *plan, const char *name, enum dtype dtype) {
    uint64_t most_values = plan->columns[plan->column_count - 1].most_values;
    kind_add_column(plan, (struct kind_column){name, dtype, .ragged = true,
                                               .most_values = most_values, .beside = true});
}
