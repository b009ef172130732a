#include "client/batch.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"

_Static_assert((int)FEEDER_BOOL == DTYPE_BOOL && (int)FEEDER_INT32 == DTYPE_INT32 &&
                   (int)FEEDER_INT64 == DTYPE_INT64 && (int)FEEDER_FLOAT32 == DTYPE_FLOAT32,
               "the public types are the internal ones");

struct feeder_batch {
    delivery_t *delivery;
};

struct delivery {
    atomic_size_t references;
    json_t *header, *descriptions;
    char *data;
    size_t size, count, column_count, handed_out;
    struct feeder_batch *batches;  /* [count] */
    struct feeder_column *columns; /* [count][column_count] */
};

static int malformed(struct error *err) {
    return error_set(err, -EPROTO, "the daemon sent a bundle that does not match its description");
}

/* A dimension that varies is left as SIZE_MAX. */
static bool read_description(const json_t *description, struct feeder_column *column) {
    const json_t *shape = json_object_get(description, "shape");
    *column = (struct feeder_column){wire_text(description, "name"),
                                     .dimensions = json_array_size(shape), .shape = {1, 1}};
    if (column->dimensions < 1 || column->dimensions > 2) return false;
    for (size_t i = 0; i < column->dimensions; i++)
        column->shape[i] = (size_t)json_integer_value(json_array_get(shape, i));
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        column->dtype = (enum feeder_dtype)dtype;
        if (strcmp(wire_text(description, "dtype"), dtype_name(dtype)) == 0) return true;
    }
    return false;
}

static int place_columns(delivery_t *d, struct error *err) {
    for (size_t c = 0; c < d->column_count; c++) {
        if (!read_description(json_array_get(d->descriptions, c), &d->columns[c]))
            return malformed(err);
        for (size_t batch = 1; batch < d->count; batch++)
            d->columns[batch * d->column_count + c] = d->columns[c];
    }
    const json_t *extents = json_object_get(d->header, "extents");
    size_t offset = 0, next_extent = 0;
    for (struct feeder_column *column = d->columns;
         column < d->columns + d->count * d->column_count; column++) {
        for (size_t i = 0; i < 2; i++) {
            if (column->shape[i] == SIZE_MAX)
                column->shape[i] =
                    (size_t)json_integer_value(json_array_get(extents, next_extent++));
            if (column->shape[i] > BATCH_LIMIT) return malformed(err);
        }
        column->data = d->data + offset;
        column->size = column->shape[0] * column->shape[1] * dtype_size((enum dtype)column->dtype);
        offset += align_up(column->size, WIRE_ALIGNMENT);
        if (offset > d->size) return malformed(err);
    }
    return offset == d->size ? 0 : malformed(err);
}

static int unpack(delivery_t *d, struct reply *reply, struct error *err) {
    if (!d->count || d->count > d->size / WIRE_ALIGNMENT || d->size % WIRE_ALIGNMENT)
        return malformed(err);
    d->data = aligned_alloc(WIRE_ALIGNMENT, d->size);
    d->batches = array_zeroed(d->count, sizeof *d->batches);
    d->columns = array_zeroed(d->count * d->column_count, sizeof *d->columns);
    if (!d->data || !d->batches || !d->columns) return error_memory(err);
    memcpy(d->data, zmq_msg_data(&reply->payload), d->size);
    return place_columns(d, err);
}

int delivery_new(delivery_t **out, const json_t *columns, struct reply *reply, struct error *err) {
    delivery_t *d = malloc(sizeof *d);
    if (!d) return error_memory(err);
    *d = (delivery_t){.references = 1,
                      .header = json_incref(reply->header),
                      .descriptions = json_incref((json_t *)columns),
                      .size = zmq_msg_size(&reply->payload),
                      .count = (size_t)wire_int(reply->header, "count"),
                      .column_count = json_array_size(columns)};
    int rc = unpack(d, reply, err);
    if (rc < 0) delivery_release(&d);
    *out = d;
    return rc;
}

feeder_batch_t *delivery_next(delivery_t *d) {
    if (!d || d->handed_out == d->count) return NULL;
    atomic_fetch_add(&d->references, 1);
    d->batches[d->handed_out].delivery = d;
    return &d->batches[d->handed_out++];
}

bool delivery_ended_epoch(const delivery_t *d) {
    return d->handed_out == d->count && json_is_true(json_object_get(d->header, "ends_epoch"));
}

void delivery_release(delivery_t **handle) {
    delivery_t *d = *handle;
    *handle = NULL;
    if (!d || atomic_fetch_sub(&d->references, 1) > 1) return;
    json_decref(d->header);
    json_decref(d->descriptions);
    free(d->data);
    free(d->batches);
    free(d->columns);
    free(d);
}

static size_t index_of(const feeder_batch_t *batch) {
    return (size_t)(batch - batch->delivery->batches);
}

const struct feeder_column *feeder_batch_column_at(const feeder_batch_t *batch, size_t index) {
    const delivery_t *d = batch->delivery;
    return index < d->column_count ? &d->columns[index_of(batch) * d->column_count + index] : NULL;
}

const struct feeder_column *feeder_batch_column(const feeder_batch_t *batch, const char *name) {
    const struct feeder_column *column;
    for (size_t i = 0;
         (column = feeder_batch_column_at(batch, i)) && strcmp(column->name, name) != 0;)
        i++;
    return column;
}

int feeder_batch_attribute(const feeder_batch_t *batch, const char *name,
                           struct feeder_attribute *attribute) {
    const json_t *header = batch->delivery->header;
    const json_t *value =
        strcmp(name, "epoch") == 0
            ? json_object_get(header, name)
            : json_array_get(json_object_get(json_object_get(header, "attributes"), name),
                             index_of(batch));
    *attribute = (struct feeder_attribute){json_integer_value(value), json_string_value(value)};
    return value ? 0 : -ENOENT;
}

const char *feeder_batch_attribute_name(const feeder_batch_t *batch, size_t index) {
    if (!index) return "epoch";
    const char *name;
    json_t *values;
    json_object_foreach (json_object_get(batch->delivery->header, "attributes"), name, values) {
        if (!--index) return name;
    }
    return NULL;
}

void feeder_batch_release(feeder_batch_t **batch) {
    delivery_t *delivery = *batch ? (*batch)->delivery : NULL;
    *batch = NULL;
    delivery_release(&delivery);
}
