#include "client/batch.h"

#include <assert.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"

_Static_assert((int)FEEDER_BOOL == DTYPE_BOOL && (int)FEEDER_INT32 == DTYPE_INT32 &&
                   (int)FEEDER_INT64 == DTYPE_INT64 && (int)FEEDER_FLOAT32 == DTYPE_FLOAT32 &&
                   (int)FEEDER_FLOAT64 == DTYPE_FLOAT64,
               "the public dtypes must have the values of the internal ones");

/* In a column's description, a size that each batch takes from the bundle's "extents". The
 * protocol writes it as -1. */
#define VARYING_SIZE SIZE_MAX

struct feeder_batch {
    received_bundle_t *bundle;
    size_t index; /* in the bundle */
};

struct received_bundle {
    atomic_size_t references;
    json_t *header;       /* owns the attributes */
    json_t *descriptions; /* of the columns; owns their names */
    char *data;
    size_t size; /* of data, in bytes */
    size_t batch_count;
    size_t column_count;           /* in each batch */
    size_t taken;                  /* batches handed out so far */
    struct feeder_batch *batches;  /* [batch_count] */
    struct feeder_column *columns; /* [batch_count][column_count] */
};

static int malformed_columns(struct error *err) {
    return error_set(err, -EPROTO, "the daemon described a column that this client cannot read");
}

static int malformed_bundle(struct error *err) {
    return error_set(err, -EPROTO, "the daemon sent a bundle that does not match its description");
}

static bool read_dtype(const char *name, enum feeder_dtype *out) {
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        if (strcmp(name, dtype_name(dtype)) == 0) {
            *out = (enum feeder_dtype)dtype;
            return true;
        }
    }
    return false;
}

/* The limit also keeps the product of two sizes from overflowing. */
static bool read_size(const json_t *value, size_t *size) {
    *size = (size_t)json_integer_value(value);
    return json_is_integer(value) && *size <= BATCH_LIMIT;
}

/* Reads the width and the depth of a column of three dimensions. They must make up its rows. */
static bool read_row_shape(const json_t *row_shape, const struct feeder_column *column,
                           size_t *width, size_t *depth) {
    if (column->dimensions != 2 || json_array_size(row_shape) != 2) return false;
    if (!read_size(json_array_get(row_shape, 0), width)) return false;
    if (!read_size(json_array_get(row_shape, 1), depth)) return false;
    return *width * *depth == column->shape[1];
}

/* Fills in the name, the dtype and the shape, which may have VARYING_SIZE in it. */
static bool read_description(const json_t *description, struct feeder_column *column) {
    const json_t *shape = json_object_get(description, "shape");
    *column = (struct feeder_column){
        .name = json_string_value(json_object_get(description, "name")),
        .dimensions = json_array_size(shape),
        .shape = {1, 1},
    };
    if (!column->name || column->dimensions < 1 || column->dimensions > COUNT_OF(column->shape))
        return false;
    for (size_t axis = 0; axis < column->dimensions; axis++) {
        bool is_fixed = read_size(json_array_get(shape, axis), &column->shape[axis]);
        if (!is_fixed && column->shape[axis] != VARYING_SIZE) return false;
    }
    const json_t *row_shape = json_object_get(description, "row_shape");
    size_t width, depth;
    if (row_shape && !read_row_shape(row_shape, column, &width, &depth)) return false;
    return read_dtype(wire_text(description, "dtype"), &column->dtype);
}

int received_bundle_check_columns(const json_t *columns, struct error *err) {
    if (json_array_size(columns) == 0) return malformed_columns(err);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        struct feeder_column column;
        if (!read_description(json_array_get(columns, i), &column)) return malformed_columns(err);
    }
    return 0;
}

/* Gives every batch a copy of the descriptions. */
static bool describe_columns(received_bundle_t *bundle) {
    for (size_t i = 0; i < bundle->column_count; i++) {
        struct feeder_column column;
        if (!read_description(json_array_get(bundle->descriptions, i), &column)) return false;
        for (size_t batch = 0; batch < bundle->batch_count; batch++)
            bundle->columns[batch * bundle->column_count + i] = column;
    }
    return true;
}

/* Fills in the varying sizes, and where each column's data is. Returns false unless the columns use
 * up exactly the bundle's bytes and extents. */
static bool locate_columns(received_bundle_t *bundle) {
    const json_t *extents = json_object_get(bundle->header, "extents");
    size_t extents_used = 0;
    size_t offset = 0;
    for (size_t i = 0; i < bundle->batch_count * bundle->column_count; i++) {
        struct feeder_column *column = &bundle->columns[i];
        for (size_t axis = 0; axis < column->dimensions; axis++) {
            if (column->shape[axis] != VARYING_SIZE) continue;
            if (!read_size(json_array_get(extents, extents_used), &column->shape[axis]))
                return false;
            extents_used++;
        }
        column->data = bundle->data + offset;
        column->size = column->shape[0] * column->shape[1] * dtype_size((enum dtype)column->dtype);
        offset += align_up(column->size, WIRE_ALIGNMENT);
        if (offset > bundle->size) return false;
    }
    return offset == bundle->size && extents_used == json_array_size(extents);
}

static bool has_attributes_for_each_batch(const received_bundle_t *bundle) {
    const char *name;
    json_t *values;
    json_object_foreach (json_object_get(bundle->header, "attributes"), name, values) {
        if (json_array_size(values) != bundle->batch_count) return false;
    }
    return true;
}

static int unpack(received_bundle_t *bundle, const void *payload, struct error *err) {
    /* Every batch has the column "valid", so the size of the payload bounds what we allocate. */
    size_t most_batches = bundle->size / WIRE_ALIGNMENT;
    if (bundle->batch_count == 0 || bundle->batch_count > most_batches ||
        bundle->size % WIRE_ALIGNMENT != 0 || !has_attributes_for_each_batch(bundle))
        return malformed_bundle(err);

    bundle->data = memalign(WIRE_ALIGNMENT, bundle->size);
    bundle->batches = array_zeroed(bundle->batch_count, sizeof *bundle->batches);
    bundle->columns =
        array_zeroed(bundle->batch_count * bundle->column_count, sizeof *bundle->columns);
    if (!bundle->data || !bundle->batches || !bundle->columns) return error_memory(err);
    memcpy(bundle->data, payload, bundle->size);

    if (!describe_columns(bundle)) return malformed_columns(err);
    return locate_columns(bundle) ? 0 : malformed_bundle(err);
}

int received_bundle_new(received_bundle_t **out, json_t *columns, json_t *header, struct span bytes,
                        struct error *err) {
    *out = NULL;
    received_bundle_t *bundle = malloc(sizeof *bundle);
    if (!bundle) return error_memory(err);
    *bundle = (received_bundle_t){
        .references = 1,
        .header = json_incref(header),
        .descriptions = json_incref(columns),
        .size = bytes.size,
        .batch_count = (size_t)wire_int(header, "count"),
        .column_count = json_array_size(columns),
    };
    int rc = unpack(bundle, bytes.data, err);
    if (rc < 0) received_bundle_release(&bundle);
    *out = bundle;
    return rc;
}

feeder_batch_t *received_bundle_take(received_bundle_t *bundle) {
    if (!bundle || bundle->taken == bundle->batch_count) return NULL;
    atomic_fetch_add(&bundle->references, 1);
    feeder_batch_t *batch = &bundle->batches[bundle->taken];
    *batch = (feeder_batch_t){.bundle = bundle, .index = bundle->taken};
    bundle->taken++;
    return batch;
}

bool received_bundle_ended_epoch(const received_bundle_t *bundle) {
    assert(bundle->taken > 0);
    return bundle->taken == bundle->batch_count &&
           json_is_true(json_object_get(bundle->header, "ends_epoch"));
}

void received_bundle_release(received_bundle_t **handle) {
    received_bundle_t *bundle = *handle;
    *handle = NULL;
    if (!bundle) return;
    bool was_last = atomic_fetch_sub(&bundle->references, 1) == 1;
    if (!was_last) return;
    json_decref(bundle->header);
    json_decref(bundle->descriptions);
    free(bundle->data);
    free(bundle->batches);
    free(bundle->columns);
    free(bundle);
}

const struct feeder_column *feeder_batch_column_at(const feeder_batch_t *batch, size_t index) {
    const received_bundle_t *bundle = batch->bundle;
    if (index >= bundle->column_count) return NULL;
    return &bundle->columns[batch->index * bundle->column_count + index];
}

/* The index of the column with this name, or the number of columns if there is none. */
static size_t find_column(const feeder_batch_t *batch, const char *name) {
    size_t count = batch->bundle->column_count;
    for (size_t i = 0; i < count; i++)
        if (strcmp(feeder_batch_column_at(batch, i)->name, name) == 0) return i;
    return count;
}

const struct feeder_column *feeder_batch_column(const feeder_batch_t *batch, const char *name) {
    return feeder_batch_column_at(batch, find_column(batch, name));
}

size_t feeder_batch_shape(const feeder_batch_t *batch, const char *name, size_t *shape,
                          size_t capacity) {
    size_t index = find_column(batch, name);
    const struct feeder_column *column = feeder_batch_column_at(batch, index);
    if (!column) return 0;
    const json_t *description = json_array_get(batch->bundle->descriptions, index);
    const json_t *row_shape = json_object_get(description, "row_shape");
    size_t sizes[3] = {column->shape[0], column->shape[1]};
    bool is_cube = read_row_shape(row_shape, column, &sizes[1], &sizes[2]);
    size_t dimensions = is_cube ? 3 : column->dimensions;
    for (size_t axis = 0; axis < MIN(dimensions, capacity); axis++) shape[axis] = sizes[axis];
    return dimensions;
}

/* The epoch is one field for the whole bundle. Any other attribute has a value for each batch. */
static const json_t *find_attribute(const feeder_batch_t *batch, const char *name) {
    const json_t *header = batch->bundle->header;
    if (strcmp(name, "epoch") == 0) return json_object_get(header, "epoch");
    const json_t *values = json_object_get(json_object_get(header, "attributes"), name);
    return json_array_get(values, batch->index);
}

int feeder_batch_attribute(const feeder_batch_t *batch, const char *name,
                           struct feeder_attribute *attribute) {
    const json_t *value = find_attribute(batch, name);
    attribute->number = json_integer_value(value);
    attribute->text = json_string_value(value);
    return value ? 0 : -ENOENT;
}

const char *feeder_batch_attribute_name(const feeder_batch_t *batch, size_t index) {
    if (index == 0) return "epoch";
    size_t current = 1;
    const char *name;
    json_t *values;
    json_object_foreach (json_object_get(batch->bundle->header, "attributes"), name, values) {
        if (current == index) return name;
        current++;
    }
    return NULL;
}

void feeder_batch_release(feeder_batch_t **batch) {
    if (!*batch) return;
    received_bundle_t *bundle = (*batch)->bundle;
    *batch = NULL;
    received_bundle_release(&bundle);
}
