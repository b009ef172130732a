/* peek: prints the first batch of a stream. */
#include <math.h>

#include "base/array.h"
#include "base/dtype.h"
#include "ctl/command.h"

/* The text form shows at most this much of a column. --json has every value. */
enum { SHOWN_ROWS = 16, SHOWN_PER_ROW = 12 };

static json_t *value_at(const struct feeder_column *column, size_t at) {
    switch (column->dtype) {
    case FEEDER_BOOL: return json_boolean(((const uint8_t *)column->data)[at]);
    case FEEDER_INT32: return json_integer(((const int32_t *)column->data)[at]);
    case FEEDER_INT64: return json_integer(((const int64_t *)column->data)[at]);
    case FEEDER_FLOAT64: return json_real(((const double *)column->data)[at]);
    default: {
        float value = ((const float *)column->data)[at];
        return isfinite(value) ? json_real(value) : json_null(); /* JSON has no NaN or infinity */
    }
    }
}

static json_t *list_of(const struct feeder_column *column, size_t first, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) json_array_append_new(list, value_at(column, first + i));
    return list;
}

/* count lists of width values each, starting at value number first. */
static json_t *lists_of(const struct feeder_column *column, size_t first, size_t count,
                        size_t width) {
    json_t *lists = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(lists, list_of(column, first + i * width, width));
    return lists;
}

static json_t *column_json(const feeder_batch_t *batch, const struct feeder_column *column) {
    size_t shape[3];
    size_t dimensions = feeder_batch_shape(batch, column->name, shape, COUNT_OF(shape));
    if (dimensions == 1) return list_of(column, 0, shape[0]);
    if (dimensions == 2) return lists_of(column, 0, shape[0], shape[1]);
    json_t *rows = json_array();
    for (size_t row = 0; row < shape[0]; row++)
        json_array_append_new(rows, lists_of(column, row * column->shape[1], shape[1], shape[2]));
    return rows;
}

static void print_value(const struct feeder_column *column, size_t at) {
    if (column->dtype == FEEDER_FLOAT32) {
        printf(" %g", (double)((const float *)column->data)[at]);
        return;
    }
    json_t *value = value_at(column, at);
    printf(" %s", options_show(value).text);
    json_decref(value);
}

/* Prints a line of at most limit values. A longer list is cut in the middle and keeps its last
 * value, which in an evaluation batch is the positive. */
static void print_values(const struct feeder_column *column, size_t first, size_t count,
                         size_t limit) {
    bool cut = count > limit;
    size_t leading = cut ? limit - 1 : count;
    for (size_t i = 0; i < leading; i++) print_value(column, first + i);
    if (cut) {
        fputs(" ...", stdout);
        print_value(column, first + count - 1);
    }
    putchar('\n');
}

/* A row of a column of three dimensions takes one line, like any other row. */
static void print_column(const feeder_batch_t *batch, const struct feeder_column *column) {
    size_t shape[3];
    size_t dimensions = feeder_batch_shape(batch, column->name, shape, COUNT_OF(shape));
    printf("%s %s[%zu", excerpt(span_of(column->name)).text, dtype_name((enum dtype)column->dtype),
           column->shape[0]);
    if (column->dimensions == 1) {
        fputs("]:", stdout);
        print_values(column, 0, column->shape[0], SHOWN_ROWS);
        return;
    }
    for (size_t axis = 1; axis < dimensions; axis++) printf(", %zu", shape[axis]);
    puts("]:");
    for (size_t row = 0; row < MIN(column->shape[0], SHOWN_ROWS); row++) {
        putchar(' ');
        print_values(column, row * column->shape[1], column->shape[1], SHOWN_PER_ROW);
    }
    if (column->shape[0] > SHOWN_ROWS) puts("  ...");
}

static json_t *attributes_json(const feeder_batch_t *batch) {
    json_t *attributes = json_object();
    const char *name;
    for (size_t i = 0; (name = feeder_batch_attribute_name(batch, i)); i++) {
        struct feeder_attribute attribute;
        if (feeder_batch_attribute(batch, name, &attribute) != 0) continue;
        json_t *value =
            attribute.text ? json_string(attribute.text) : json_integer(attribute.number);
        json_object_set_new(attributes, name, value);
    }
    return attributes;
}

static json_t *batch_json(const feeder_batch_t *batch) {
    json_t *columns = json_object();
    const struct feeder_column *column;
    for (size_t i = 0; (column = feeder_batch_column_at(batch, i)); i++)
        json_object_set_new(columns, column->name, column_json(batch, column));
    json_t *result = attributes_json(batch);
    json_object_set_new(result, "columns", columns);
    return result;
}

static void print_batch(const feeder_batch_t *batch) {
    json_t *attributes = attributes_json(batch);
    options_print_values(stdout, "", attributes);
    json_decref(attributes);
    const struct feeder_column *column;
    for (size_t i = 0; (column = feeder_batch_column_at(batch, i)); i++)
        print_column(batch, column);
}

int command_peek(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    feeder_stream_t *stream;
    if (feeder_open(&stream, call->dataset, call->options, &failure) < 0)
        return command_failed(&failure, err);
    feeder_batch_t *batch = NULL;
    int rc = 0;
    if (feeder_next(stream, &batch, &failure) < 0)
        rc = command_failed(&failure, err);
    else if (call->json)
        rc = command_print_json(batch_json(batch), err);
    else
        print_batch(batch);
    feeder_batch_release(&batch);
    feeder_close(&stream);
    return rc;
}
