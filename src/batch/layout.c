#include "batch/layout.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "wire/message.h"

enum { VARYING_DIMENSION = -1 }; /* in the protocol's shapes */

/* Sizes come from clients' options. One that is past the limit stays there, and never wraps. */
static size_t limited_product(uint64_t a, uint64_t b) {
    size_t product;
    bool wraps = __builtin_mul_overflow(a, b, &product);
    return wraps || product > BATCH_LIMIT ? BATCH_LIMIT + 1 : product;
}

/* An array's shape as the protocol has it, which joins the last two dimensions of a cube. */
struct dimensions {
    size_t count;
    int64_t sizes[2];
};

static struct dimensions dimensions_of(const struct batch_layout *layout,
                                       const struct batch_array *array) {
    int64_t rows = (int64_t)layout->rows;
    if (array->role == ARRAY_VALID) return (struct dimensions){1, {rows}};
    if (array->role == ARRAY_OFFSETS) return (struct dimensions){1, {rows + 1}};
    const struct column_shape *shape = &layout->columns[array->column].shape;
    if (array->role == ARRAY_LENGTHS) return (struct dimensions){1, {(int64_t)shape->width * rows}};
    int64_t entries = (int64_t)divide_up(layout->rows, shape->chunk_size);
    switch (shape->type) {
    case SHAPE_VECTOR: return (struct dimensions){1, {rows}};
    case SHAPE_MATRIX:
    case SHAPE_CHUNKED: return (struct dimensions){2, {entries, (int64_t)shape->width}};
    case SHAPE_CUBE:
        return (struct dimensions){2, {rows, (int64_t)limited_product(shape->width, shape->depth)}};
    case SHAPE_TRIMMED: return (struct dimensions){2, {rows, VARYING_DIMENSION}};
    case SHAPE_JAGGED:
    case SHAPE_BOUNDS:
    case SHAPE_RAGGED: return (struct dimensions){1, {VARYING_DIMENSION}};
    }
    abort();
}

/* Appends an array, of which the caller has set all but the size. */
static void add_array(struct batch_layout *layout, struct batch_array array) {
    struct dimensions dimensions = dimensions_of(layout, &array);
    array.unit_size = dtype_size(array.dtype);
    for (size_t i = 0; i < dimensions.count; i++) {
        if (dimensions.sizes[i] == VARYING_DIMENSION)
            array.varies = true;
        else
            array.unit_size = limited_product(array.unit_size, (uint64_t)dimensions.sizes[i]);
    }
    layout->arrays[layout->array_count++] = array;
}

static bool has_length_group(const struct column_shape *shape) {
    return shape->type == SHAPE_TRIMMED || shape->type == SHAPE_RAGGED ||
           shape->type == SHAPE_JAGGED || shape->type == SHAPE_BOUNDS;
}

/* The index of a trimmed or ragged column's group, which is added if it is new. */
static size_t group_of(struct batch_layout *layout, const struct column_shape *shape) {
    bool ragged = shape->type != SHAPE_TRIMMED;
    struct length_group wanted = {.length_id = shape->length_id,
                                  .ragged = ragged,
                                  .greatest_width = ragged ? 0 : shape->width,
                                  .jagged = shape->type == SHAPE_JAGGED ? shape : NULL,
                                  .has_bounds = shape->type == SHAPE_BOUNDS};
    for (size_t i = 0; i < layout->group_count; i++) {
        const struct length_group *group = &layout->groups[i];
        if (group->length_id != wanted.length_id) continue;
        assert(group->ragged == wanted.ragged && group->greatest_width == wanted.greatest_width);
        assert(group->jagged == wanted.jagged);
        return i;
    }
    layout->groups[layout->group_count] = wanted;
    return layout->group_count++;
}

static void add_fixed_arrays(struct batch_layout *layout) {
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct batch_column *column = &layout->columns[i];
        if (!has_length_group(&column->shape)) {
            add_array(layout, (struct batch_array){
                                  .role = ARRAY_VALUES, .column = i, .dtype = column->dtype});
            continue;
        }
        size_t known_groups = layout->group_count;
        size_t group = group_of(layout, &column->shape);
        bool first_in_group = group == known_groups;
        if (column->shape.type == SHAPE_JAGGED) {
            assert(column->shape.lists <= MIN(column->shape.width, JAGGED_LIST_LIMIT));
            layout->jagged_lists = column->shape.lists;
            add_array(layout, (struct batch_array){.role = ARRAY_LENGTHS,
                                                   .column = i,
                                                   .dtype = DTYPE_INT32,
                                                   .group = group});
        } else if (first_in_group && column->shape.type == SHAPE_RAGGED) {
            add_array(layout, (struct batch_array){.role = ARRAY_OFFSETS,
                                                   .column = i,
                                                   .dtype = DTYPE_INT64,
                                                   .group = group});
        }
    }
    add_array(layout, (struct batch_array){.role = ARRAY_VALID, .dtype = DTYPE_BOOL});
}

static void add_varying_arrays(struct batch_layout *layout) {
    for (size_t i = 0; i < layout->column_count; i++) {
        const struct batch_column *column = &layout->columns[i];
        if (!has_length_group(&column->shape)) continue;
        add_array(layout, (struct batch_array){.role = ARRAY_VALUES,
                                               .column = i,
                                               .dtype = column->dtype,
                                               .group = group_of(layout, &column->shape)});
    }
}

struct array_name {
    char text[128];
};

static struct array_name name_of(const struct batch_layout *layout,
                                 const struct batch_array *array) {
    if (array->role == ARRAY_LENGTHS) return (struct array_name){"lengths"};
    struct array_name name = {"valid"};
    if (array->role != ARRAY_VALID)
        snprintf(name.text, sizeof name.text, "%s%s", layout->columns[array->column].name,
                 array->role == ARRAY_OFFSETS ? "_offsets" : "");
    return name;
}

static int select_array(struct batch_layout *layout, struct span wanted, struct error *err) {
    char known[512] = "";
    for (size_t i = 0; i < layout->array_count; i++) {
        struct array_name name = name_of(layout, &layout->arrays[i]);
        if (wanted.size == strlen(name.text) && memcmp(wanted.data, name.text, wanted.size) == 0) {
            layout->arrays[i].selected = true;
            return 0;
        }
        text_append(known, sizeof known, "%s%s", i ? ", " : "", name.text);
    }
    return error_set(err, -EINVAL, "select names '%s', but this stream's columns are %s",
                     excerpt(wanted).text, known);
}

/* An entry may have several names with commas between them, as it does on a command line. */
static int select_arrays(struct batch_layout *layout, const json_t *select, struct error *err) {
    for (size_t i = 0; i < layout->array_count; i++)
        layout->arrays[i].selected = !select || layout->arrays[i].role == ARRAY_VALID;
    for (size_t i = 0; i < json_array_size(select); i++) {
        struct span names = span_of(json_string_value(json_array_get(select, i)));
        while (names.size) TRY(select_array(layout, span_take(&names, ","), err));
    }
    return 0;
}

/* Drops the arrays that are not to be sent, and adds up the fixed size of the others. */
static void keep_selected(struct batch_layout *layout) {
    for (size_t i = 0; i < layout->array_count; i++) {
        const struct batch_array *array = &layout->arrays[i];
        if (array->varies && array->selected) layout->groups[array->group].selected = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < layout->array_count; i++) {
        struct batch_array array = layout->arrays[i];
        if (array.role == ARRAY_OFFSETS || array.role == ARRAY_LENGTHS)
            array.selected |= layout->groups[array.group].selected;
        if (!array.selected) continue;
        if (array.varies)
            layout->varies = true;
        else
            layout->fixed_size += align_up(array.unit_size, WIRE_ALIGNMENT);
        layout->arrays[kept++] = array;
    }
    layout->array_count = kept;
}

size_t layout_batch_size(const struct batch_layout *layout, const uint64_t *extents) {
    size_t size = layout->fixed_size;
    for (size_t i = 0; i < layout->array_count; i++) {
        const struct batch_array *array = &layout->arrays[i];
        if (!array->varies) continue;
        size += align_up(limited_product(array->unit_size, extents[array->group]), WIRE_ALIGNMENT);
    }
    return size;
}

int layout_check_size(const struct batch_layout *layout, size_t size, struct error *err) {
    if (size <= BATCH_LIMIT) return 0;
    return error_set(err, -E2BIG,
                     "a batch of %" PRIu64 " such rows is larger than 256 MiB, the limit; lower "
                     "batch_size, or the options that widen a row",
                     layout->rows);
}

static int check_widest_batch(const struct batch_layout *layout, struct error *err) {
    uint64_t extents[COLUMN_LIMIT];
    for (size_t i = 0; i < layout->group_count; i++) extents[i] = layout->groups[i].greatest_width;
    return layout_check_size(layout, layout_batch_size(layout, extents), err);
}

int layout_init(struct batch_layout *layout, const struct batch_column *columns, size_t count,
                uint64_t rows, const json_t *select, struct error *err) {
    assert(rows > 0);
    *layout = (struct batch_layout){.rows = rows, .columns = columns, .column_count = count};
    TRY(layout_check_size(layout, rows, err)); /* "valid" alone has a byte for each row */
    size_t most_arrays = 2 * count + 1;        /* values and offsets for each column, and "valid" */
    layout->arrays = array_zeroed(most_arrays, sizeof *layout->arrays);
    layout->groups = array_zeroed(count, sizeof *layout->groups);
    if (!layout->arrays || !layout->groups) return error_memory(err);
    add_fixed_arrays(layout);
    add_varying_arrays(layout);
    TRY(select_arrays(layout, select, err));
    keep_selected(layout);
    return check_widest_batch(layout, err);
}

void layout_free(struct batch_layout *layout) {
    free(layout->arrays);
    free(layout->groups);
    *layout = (struct batch_layout){0};
}

/* NULL if out of memory. */
static json_t *describe_array(const struct batch_layout *layout, const struct batch_array *array) {
    struct dimensions dimensions = dimensions_of(layout, array);
    json_t *sizes = json_pack(dimensions.count == 1 ? "[I]" : "[II]",
                              (json_int_t)dimensions.sizes[0], (json_int_t)dimensions.sizes[1]);
    json_t *entry = json_pack("{ssssso}", "name", name_of(layout, array).text, "dtype",
                              dtype_name(array->dtype), "shape", sizes);
    if (array->role != ARRAY_VALUES) return entry;
    const struct column_shape *shape = &layout->columns[array->column].shape;
    if (shape->type != SHAPE_CUBE) return entry;
    json_t *row_shape = json_pack("[II]", (json_int_t)shape->width, (json_int_t)shape->depth);
    if (json_object_set_new(entry, "row_shape", row_shape) < 0) {
        json_decref(entry);
        return NULL;
    }
    return entry;
}

json_t *layout_describe(const struct batch_layout *layout) {
    json_t *list = json_array();
    for (size_t i = 0; i < layout->array_count; i++) {
        if (json_array_append_new(list, describe_array(layout, &layout->arrays[i])) < 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}
