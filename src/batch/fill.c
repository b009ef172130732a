#include "batch/fill.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "wire/message.h"

/* One batch, while it is being written. */
struct filling {
    const struct plan *plan;
    const struct batch_request *request;
    uint64_t *extents; /* for each length group */

    /* These lie in the scratch memory. The first three have an entry for each column. */
    char **starts;          /* of its array */
    void **block_starts;    /* where the block that is being filled goes */
    uint64_t *widths;       /* the values in one of its rows */
    uint64_t *first_values; /* [group][block]: where each block starts in a ragged column */
};

static size_t blocks_in_batch(const struct batch_layout *layout) {
    return divide_up(layout->rows, SAMPLE_BLOCK);
}

size_t fill_scratch_size(const struct plan *plan) {
    const struct batch_layout *layout = &plan->layout;
    return layout->column_count * (2 * sizeof(void *) + sizeof(uint64_t)) +
           layout->group_count * blocks_in_batch(layout) * sizeof(uint64_t);
}

static void divide_scratch(struct filling *filling, void *scratch) {
    size_t columns = filling->plan->layout.column_count;
    filling->starts = scratch;
    filling->block_starts = (void **)(filling->starts + columns);
    filling->widths = (uint64_t *)(filling->block_starts + columns);
    filling->first_values = filling->widths + columns;
    /* A column that is not selected keeps its NULL. */
    for (size_t i = 0; i < columns; i++) filling->block_starts[i] = NULL;
}

static uint64_t *first_value_of(const struct filling *filling, size_t group, uint64_t first_row) {
    size_t blocks = blocks_in_batch(&filling->plan->layout);
    return &filling->first_values[group * blocks + first_row / SAMPLE_BLOCK];
}

/* The block that starts at a real row of the batch. samples has room for SAMPLE_BLOCK. */
static struct row_block block_at(const struct filling *filling, uint64_t first, uint64_t *samples) {
    const struct batch_request *request = filling->request;
    size_t count = MIN(request->order.rows - first, SAMPLE_BLOCK);
    order_samples(&request->order, first, count, samples);
    return (struct row_block){.draw_key = request->draw_key,
                              .attribute = request->attribute,
                              .samples = samples,
                              .count = count,
                              .first = first,
                              .order = &request->order,
                              .columns = filling->block_starts,
                              .widths = filling->widths};
}

/* Asks the kind for the lengths of the block that starts at a row, and returns their number. */
static size_t get_lengths(const struct filling *filling, size_t group, uint64_t first,
                          int64_t *lengths) {
    const struct plan *plan = filling->plan;
    uint64_t samples[SAMPLE_BLOCK];
    struct row_block block = block_at(filling, first, samples);
    plan->version->kind->row_lengths(plan->kind_plan.context, &block,
                                     plan->layout.groups[group].length_id, lengths);
    return block.count;
}

/* A batch of padding alone keeps a width of 1, as models cannot take an empty one. */
static void measure_trimmed(struct filling *filling, size_t group) {
    int64_t width = 1;
    for (uint64_t first = 0; first < filling->request->order.rows; first += SAMPLE_BLOCK) {
        int64_t lengths[SAMPLE_BLOCK];
        size_t count = get_lengths(filling, group, first, lengths);
        for (size_t i = 0; i < count; i++) width = MAX(width, lengths[i]);
    }
    filling->extents[group] = (uint64_t)width;
}

/* Padding rows are empty. */
static void write_offsets(struct filling *filling, size_t group, int64_t *offsets) {
    uint64_t real_rows = filling->request->order.rows;
    int64_t total = 0;
    for (uint64_t first = 0; first < real_rows; first += SAMPLE_BLOCK) {
        int64_t lengths[SAMPLE_BLOCK];
        size_t count = get_lengths(filling, group, first, lengths);
        *first_value_of(filling, group, first) = (uint64_t)total;
        for (size_t i = 0; i < count; i++) {
            offsets[first + i] = total;
            total += lengths[i];
        }
    }
    for (uint64_t row = real_rows; row <= filling->plan->layout.rows; row++) offsets[row] = total;
    filling->extents[group] = (uint64_t)total;
}

static void write_valid(const struct filling *filling, char *valid) {
    uint64_t real_rows = filling->request->order.rows;
    memset(valid, true, real_rows);
    memset(valid + real_rows, false, filling->plan->layout.rows - real_rows);
}

/* Sets the values [first, end) of a column to its pad value. */
static void write_padding(const struct batch_column *column, void *values, size_t first,
                          size_t end) {
    double pad = column->pad;
    assert(column->dtype == DTYPE_FLOAT32 || pad == trunc(pad));
    switch (column->dtype) {
    case DTYPE_BOOL:
        for (size_t i = first; i < end; i++) ((bool *)values)[i] = pad != 0;
        break;
    case DTYPE_INT32:
        for (size_t i = first; i < end; i++) ((int32_t *)values)[i] = (int32_t)pad;
        break;
    case DTYPE_INT64:
        for (size_t i = first; i < end; i++) ((int64_t *)values)[i] = (int64_t)pad;
        break;
    case DTYPE_FLOAT32:
        for (size_t i = first; i < end; i++) ((float *)values)[i] = (float)pad;
        break;
    case DTYPE_COUNT: assert(!"not a dtype");
    }
}

/* Notes where a column is, and fills its padding rows. */
static void start_column(struct filling *filling, const struct batch_array *array, char *start) {
    const struct batch_layout *layout = &filling->plan->layout;
    const struct batch_column *column = &layout->columns[array->column];
    const struct column_shape *shape = &column->shape;
    uint64_t width = shape->type == SHAPE_TRIMMED ? filling->extents[array->group] : shape->width;
    filling->starts[array->column] = start;
    filling->widths[array->column] = width;
    uint64_t real_rows = filling->request->order.rows;
    if (shape->type == SHAPE_RAGGED || real_rows == layout->rows) return;
    write_padding(column, start, divide_up(real_rows, shape->chunk_size) * width,
                  divide_up(layout->rows, shape->chunk_size) * width);
}

/* Places each array, writes all of it but the kind's real rows, and returns the batch's size. */
static size_t start_arrays(struct filling *filling, char *out) {
    const struct batch_layout *layout = &filling->plan->layout;
    size_t offset = 0;
    for (size_t i = 0; i < layout->array_count; i++) {
        const struct batch_array *array = &layout->arrays[i];
        char *start = out + offset;
        /* A ragged group's offsets come before its values, so its extent is known by then. */
        assert(!array->varies ||
               filling->extents[array->group] <= layout->groups[array->group].greatest_extent);
        switch (array->role) {
        case ARRAY_VALUES: start_column(filling, array, start); break;
        case ARRAY_OFFSETS: write_offsets(filling, array->group, (int64_t *)start); break;
        case ARRAY_VALID: write_valid(filling, start); break;
        }
        size_t size = layout_array_size(array, filling->extents);
        size_t aligned_size = align_up(size, WIRE_ALIGNMENT);
        memset(start + size, 0, aligned_size - size);
        offset += aligned_size;
    }
    assert(offset <= layout->largest_size);
    return offset;
}

/* Points each column at the block that starts at a row of the batch. */
static void place_block(struct filling *filling, uint64_t first_row) {
    const struct batch_layout *layout = &filling->plan->layout;
    for (size_t i = 0; i < layout->array_count; i++) {
        const struct batch_array *array = &layout->arrays[i];
        if (array->role != ARRAY_VALUES) continue;
        const struct column_shape *shape = &layout->columns[array->column].shape;
        uint64_t first_value = shape->type == SHAPE_RAGGED
                                   ? *first_value_of(filling, array->group, first_row)
                                   : first_row / shape->chunk_size * filling->widths[array->column];
        filling->block_starts[array->column] =
            filling->starts[array->column] + first_value * dtype_size(array->dtype);
    }
}

size_t fill_batch(const struct plan *plan, const struct batch_request *request, char *out,
                  uint64_t *extents, void *scratch) {
    assert(request->order.rows <= plan->layout.rows);
    assert((uintptr_t)out % WIRE_ALIGNMENT == 0);
    struct filling filling = {.plan = plan, .request = request, .extents = extents};
    divide_scratch(&filling, scratch);
    for (size_t i = 0; i < plan->layout.group_count; i++) {
        const struct length_group *group = &plan->layout.groups[i];
        if (group->selected && !group->ragged) measure_trimmed(&filling, i);
    }
    size_t size = start_arrays(&filling, out);
    for (uint64_t first = 0; first < request->order.rows; first += SAMPLE_BLOCK) {
        uint64_t samples[SAMPLE_BLOCK];
        struct row_block block = block_at(&filling, first, samples);
        place_block(&filling, first);
        plan->version->kind->fill(plan->kind_plan.context, &block);
    }
    return size;
}
