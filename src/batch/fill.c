#include "batch/fill.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "batch/mixed_rows.h"
#include "wire/message.h"

/* One batch, while it is being written. */
struct filling {
    const struct plan *plan;
    const struct batch_request *request;
    uint64_t *extents; /* for each length group */

    /* These lie in the scratch memory. The first two have an entry for each column. */
    char **starts;          /* of its array */
    uint64_t *widths;       /* the values in one of its rows */
    uint64_t *first_values; /* [group][block]: where each whole block starts in a ragged column */
    uint64_t *list_starts;  /* [list][block]: the same for each list of a jagged column */
};

static size_t blocks_in_batch(const struct batch_layout *layout) {
    return divide_up(layout->rows, SAMPLE_BLOCK);
}

size_t fill_scratch_size(const struct plan *plan) {
    const struct batch_layout *layout = &plan->layout;
    return layout->column_count * (sizeof(char *) + sizeof(uint64_t)) +
           (layout->group_count + layout->jagged_lists) * blocks_in_batch(layout) *
               sizeof(uint64_t);
}

static void divide_scratch(struct filling *filling, void *scratch) {
    const struct batch_layout *layout = &filling->plan->layout;
    size_t columns = layout->column_count;
    filling->starts = scratch;
    filling->widths = (uint64_t *)(filling->starts + columns);
    filling->first_values = filling->widths + columns;
    filling->list_starts = filling->first_values + layout->group_count * blocks_in_batch(layout);
}

static uint64_t *first_value_of(const struct filling *filling, size_t group, uint64_t first_row) {
    size_t blocks = blocks_in_batch(&filling->plan->layout);
    return &filling->first_values[group * blocks + first_row / SAMPLE_BLOCK];
}

static uint64_t *list_start_of(const struct filling *filling, size_t list, uint64_t first_row) {
    size_t blocks = blocks_in_batch(&filling->plan->layout);
    return &filling->list_starts[list * blocks + first_row / SAMPLE_BLOCK];
}

/* The block of the real rows from first on. It stops at end, or at the next multiple of
 * SAMPLE_BLOCK if that comes sooner. samples has room for SAMPLE_BLOCK. */
static struct row_block block_at(const struct filling *filling, uint64_t first, uint64_t end,
                                 uint64_t *samples) {
    const struct batch_request *request = filling->request;
    assert(first < end && end <= request->order.rows);
    size_t count = MIN(end - first, SAMPLE_BLOCK - first % SAMPLE_BLOCK);
    order_samples(&request->order, first, count, samples);
    return (struct row_block){.draw_key = request->draw_key,
                              .attribute = request->attribute,
                              .samples = samples,
                              .count = count,
                              .first = first,
                              .order = &request->order};
}

/* Asks the kind for the lengths of the rows of block_at(first, end), and returns their number. */
static size_t get_lengths(const struct filling *filling, size_t group, uint64_t first, uint64_t end,
                          int64_t *lengths) {
    const struct plan *plan = filling->plan;
    uint64_t samples[SAMPLE_BLOCK];
    struct row_block block = block_at(filling, first, end, samples);
    plan->kind->row_lengths(plan->parts[0].kind_plan.context, &block,
                            plan->layout.groups[group].length_id, lengths);
    return block.count;
}

/* The extent that a group has over the rows [first, end), where first starts a whole block. Padding
 * alone is trimmed to a width of 1, as models cannot take an empty one. */
static uint64_t measure_group(const struct filling *filling, size_t group, uint64_t first,
                              uint64_t end) {
    int64_t total = 0;
    int64_t longest = 1;
    for (; first < end; first += SAMPLE_BLOCK) {
        int64_t lengths[SAMPLE_BLOCK];
        size_t count = get_lengths(filling, group, first, end, lengths);
        for (size_t i = 0; i < count; i++) {
            total += lengths[i];
            longest = MAX(longest, lengths[i]);
        }
    }
    return (uint64_t)(filling->plan->layout.groups[group].ragged ? total : longest);
}

/* The number of values that a block's rows have in one list of a jagged column. lengths gets that
 * of each row. */
static uint64_t measure_list(const struct filling *filling, const struct column_shape *shape,
                             size_t list, const struct row_block *block, int64_t *lengths) {
    const struct plan *plan = filling->plan;
    plan->kind->row_lengths(plan->parts[0].kind_plan.context, block, shape->length_id + list,
                            lengths);
    int64_t total = 0;
    for (size_t i = 0; i < block->count; i++) total += lengths[i];
    return (uint64_t)total;
}

static uint64_t measure_jagged(const struct filling *filling, const struct column_shape *shape) {
    uint64_t real_rows = filling->request->order.rows;
    uint64_t total = (shape->width - shape->lists) * real_rows;
    for (uint64_t first = 0; shape->lists && first < real_rows; first += SAMPLE_BLOCK) {
        uint64_t samples[SAMPLE_BLOCK];
        int64_t lengths[SAMPLE_BLOCK];
        struct row_block block = block_at(filling, first, real_rows, samples);
        for (size_t list = 0; list < shape->lists; list++)
            total += measure_list(filling, shape, list, &block, lengths);
    }
    return total;
}

/* The values of a column of bounds that are not the kind's. */
static uint64_t count_own_bounds(const struct filling *filling) {
    return 1 + filling->plan->layout.rows - filling->request->order.rows;
}

size_t fill_measure(const struct plan *plan, const struct batch_request *request) {
    struct filling filling = {.plan = plan, .request = request};
    uint64_t extents[COLUMN_LIMIT];
    for (size_t i = 0; i < plan->layout.group_count; i++) {
        const struct length_group *group = &plan->layout.groups[i];
        if (!group->selected) continue;
        extents[i] = group->jagged ? measure_jagged(&filling, group->jagged)
                                   : measure_group(&filling, i, 0, request->order.rows);
        if (group->has_bounds) extents[i] += count_own_bounds(&filling);
    }
    return layout_batch_size(&plan->layout, extents);
}

/* Padding rows are empty. */
static void write_offsets(struct filling *filling, size_t group, int64_t *offsets) {
    uint64_t real_rows = filling->request->order.rows;
    int64_t total = 0;
    for (uint64_t first = 0; first < real_rows; first += SAMPLE_BLOCK) {
        int64_t lengths[SAMPLE_BLOCK];
        size_t count = get_lengths(filling, group, first, real_rows, lengths);
        *first_value_of(filling, group, first) = (uint64_t)total;
        for (size_t i = 0; i < count; i++) {
            offsets[first + i] = total;
            total += lengths[i];
        }
    }
    for (uint64_t row = real_rows; row <= filling->plan->layout.rows; row++) offsets[row] = total;
    filling->extents[group] = (uint64_t)total;
}

static void measure_bounds(struct filling *filling, size_t group) {
    uint64_t real_rows = filling->request->order.rows;
    uint64_t total = 0;
    for (uint64_t first = 0; first < real_rows; first += SAMPLE_BLOCK) {
        *first_value_of(filling, group, first) = 1 + total;
        total += measure_group(filling, group, first, MIN(first + SAMPLE_BLOCK, real_rows));
    }
    filling->extents[group] = total + count_own_bounds(filling);
}

static void write_own_bounds(const struct filling *filling, const struct batch_array *array,
                             uint64_t width, int32_t *bounds) {
    uint64_t rows = filling->plan->layout.rows;
    uint64_t last = filling->extents[array->group] - 1;
    assert(rows * width <= INT32_MAX);
    bounds[0] = 0;
    for (uint64_t back = 0; back < rows - filling->request->order.rows; back++)
        bounds[last - back] = (int32_t)((rows - back) * width);
}

/* Writes the lengths of the real rows of a jagged column's lists, which start at out. It leaves the
 * number of values of each list and block in list_starts. */
static void write_list_lengths(const struct filling *filling, const struct column_shape *shape,
                               int32_t *out) {
    uint64_t rows = filling->plan->layout.rows;
    uint64_t real_rows = filling->request->order.rows;
    for (uint64_t first = 0; first < real_rows; first += SAMPLE_BLOCK) {
        uint64_t samples[SAMPLE_BLOCK];
        struct row_block block = block_at(filling, first, real_rows, samples);
        for (size_t list = 0; list < shape->lists; list++) {
            int64_t lengths[SAMPLE_BLOCK];
            *list_start_of(filling, list, first) =
                measure_list(filling, shape, list, &block, lengths);
            int32_t *block_out = out + list * rows + first;
            for (size_t i = 0; i < block.count; i++) block_out[i] = (int32_t)lengths[i];
        }
    }
}

/* Padding rows are empty in every field. */
static void write_lengths(struct filling *filling, size_t group, int32_t *out) {
    const struct column_shape *shape = filling->plan->layout.groups[group].jagged;
    uint64_t rows = filling->plan->layout.rows;
    uint64_t real_rows = filling->request->order.rows;
    uint64_t singles = shape->width - shape->lists;
    for (uint64_t field = 0; field < shape->width; field++) {
        int32_t *lengths = out + field * rows;
        if (field < singles)
            for (uint64_t row = 0; row < real_rows; row++) lengths[row] = 1;
        memset(lengths + real_rows, 0, (rows - real_rows) * sizeof *lengths);
    }
    if (shape->lists) write_list_lengths(filling, shape, out + singles * rows);

    /* Each block's number of values becomes the number before it. */
    uint64_t total = singles * real_rows;
    for (size_t list = 0; list < shape->lists; list++) {
        for (uint64_t first = 0; first < real_rows; first += SAMPLE_BLOCK) {
            uint64_t *start = list_start_of(filling, list, first);
            uint64_t count = *start;
            *start = total;
            total += count;
        }
    }
    filling->extents[group] = total;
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
    case DTYPE_FLOAT64:
        for (size_t i = first; i < end; i++) ((double *)values)[i] = pad;
        break;
    case DTYPE_COUNT: assert(!"not a dtype");
    }
}

/* Notes where a column is, and fills its padding rows. */
static void start_column(struct filling *filling, const struct batch_array *array, char *start) {
    const struct batch_layout *layout = &filling->plan->layout;
    const struct batch_column *column = &layout->columns[array->column];
    const struct column_shape *shape = &column->shape;
    uint64_t width = shape->width;
    if (shape->type == SHAPE_TRIMMED) width = filling->extents[array->group];
    if (shape->type == SHAPE_CUBE) width *= shape->depth;
    filling->starts[array->column] = start;
    filling->widths[array->column] = width;
    uint64_t real_rows = filling->request->order.rows;
    if (shape->type == SHAPE_BOUNDS) write_own_bounds(filling, array, width, (int32_t *)start);
    bool is_packed = array->varies && shape->type != SHAPE_TRIMMED;
    if (is_packed || real_rows == layout->rows) return;
    write_padding(column, start, divide_up(real_rows, shape->chunk_size) * width,
                  divide_up(layout->rows, shape->chunk_size) * width);
}

size_t fill_start(const struct plan *plan, const struct batch_request *request, char *out,
                  size_t room, uint64_t *extents, void *scratch) {
    const struct batch_layout *layout = &plan->layout;
    assert(request->order.rows <= layout->rows);
    assert((uintptr_t)out % WIRE_ALIGNMENT == 0);
    struct filling filling = {.plan = plan, .request = request, .extents = extents};
    divide_scratch(&filling, scratch);
    for (size_t i = 0; i < layout->group_count; i++) {
        const struct length_group *group = &layout->groups[i];
        if (group->selected && !group->ragged)
            extents[i] = measure_group(&filling, i, 0, request->order.rows);
        if (group->selected && group->has_bounds) measure_bounds(&filling, i);
    }

    size_t offset = 0;
    for (size_t i = 0; i < layout->array_count; i++) {
        const struct batch_array *array = &layout->arrays[i];
        /* A ragged group's offsets come before its values, so its extent is known by then. */
        size_t size = layout_array_size(array, extents);
        size_t aligned_size = align_up(size, WIRE_ALIGNMENT);
        if (aligned_size > room - offset) return 0;
        char *start = out + offset;
        switch (array->role) {
        case ARRAY_VALUES: start_column(&filling, array, start); break;
        case ARRAY_OFFSETS: write_offsets(&filling, array->group, (int64_t *)start); break;
        case ARRAY_LENGTHS: write_lengths(&filling, array->group, (int32_t *)start); break;
        case ARRAY_VALID: write_valid(&filling, start); break;
        }
        memset(start + size, 0, aligned_size - size);
        offset += aligned_size;
    }
    return offset;
}

/* The index in a column's array of the first value of a row. */
static uint64_t first_value_in_row(const struct filling *filling, const struct batch_array *array,
                                   uint64_t row) {
    const struct column_shape *shape = &filling->plan->layout.columns[array->column].shape;
    if (shape->type != SHAPE_RAGGED && shape->type != SHAPE_BOUNDS)
        return row / shape->chunk_size * filling->widths[array->column];
    uint64_t block_start = row - row % SAMPLE_BLOCK;
    return *first_value_of(filling, array->group, block_start) +
           measure_group(filling, array->group, block_start, row);
}

/* Finds the first value of a row in each list of a jagged column. */
static void place_lists(const struct filling *filling, const struct column_shape *shape,
                        uint64_t row, uint64_t *list_starts) {
    uint64_t block_start = row - row % SAMPLE_BLOCK;
    for (size_t list = 0; list < shape->lists; list++)
        list_starts[list] = *list_start_of(filling, list, block_start);
    if (row == block_start || !shape->lists) return;

    uint64_t samples[SAMPLE_BLOCK];
    int64_t lengths[SAMPLE_BLOCK];
    struct row_block earlier = block_at(filling, block_start, row, samples);
    for (size_t list = 0; list < shape->lists; list++)
        list_starts[list] += measure_list(filling, shape, list, &earlier, lengths);
}

/* Points each selected column at a row of the batch. */
static void place_block(const struct filling *filling, uint64_t row, void **columns,
                        uint64_t *list_starts) {
    const struct batch_layout *layout = &filling->plan->layout;
    for (size_t i = 0; i < layout->array_count; i++) {
        const struct batch_array *array = &layout->arrays[i];
        if (array->role != ARRAY_VALUES) continue;
        const struct column_shape *shape = &layout->columns[array->column].shape;
        if (shape->type == SHAPE_JAGGED) {
            columns[array->column] = filling->starts[array->column];
            place_lists(filling, shape, row, list_starts);
            continue;
        }
        size_t offset = first_value_in_row(filling, array, row) * dtype_size(array->dtype);
        columns[array->column] = filling->starts[array->column] + offset;
    }
}

void fill_rows(const struct plan *plan, const struct batch_request *request, uint64_t first,
               uint64_t end, void *scratch) {
    struct filling filling = {.plan = plan, .request = request};
    divide_scratch(&filling, scratch);
    void *columns[COLUMN_LIMIT]; /* a column that is not selected keeps its NULL */
    for (size_t i = 0; i < plan->layout.column_count; i++) columns[i] = NULL;
    uint64_t list_starts[JAGGED_LIST_LIMIT];
    if (plan->mixture) {
        place_block(&filling, 0, columns, list_starts);
        mixed_rows_fill(plan, request, first, end, columns, filling.widths);
        return;
    }
    while (first < end) {
        uint64_t samples[SAMPLE_BLOCK];
        struct row_block block = block_at(&filling, first, end, samples);
        place_block(&filling, first, columns, list_starts);
        block.list_starts = list_starts;
        block.columns = columns;
        block.widths = filling.widths;
        plan->kind->fill(plan->parts[0].kind_plan.context, &block);
        first += block.count;
    }
}
