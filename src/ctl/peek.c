/* peek: prints the first batch of a stream. */
#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/dtype.h"
#include "base/options.h"
#include "ctl/command.h"

/* For a person; JSON has every value. */
enum { MOST_ROWS = 16, MOST_IN_ROW = 12 };

/* JSON has no NaN or infinity: they become null. */
static json_t *value_at(const struct feeder_column *column, size_t at) {
    switch (column->dtype) {
    case FEEDER_BOOL: return json_boolean(((const uint8_t *)column->data)[at]);
    case FEEDER_INT32: return json_integer(((const int32_t *)column->data)[at]);
    case FEEDER_INT64: return json_integer(((const int64_t *)column->data)[at]);
    default:
        return isfinite(((const float *)column->data)[at])
                   ? json_real(((const float *)column->data)[at])
                   : json_null();
    }
}

static json_t *list_of(const struct feeder_column *column, size_t first, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) json_array_append_new(list, value_at(column, first + i));
    return list;
}

static json_t *column_json(const struct feeder_column *column) {
    if (column->dimensions == 1) return list_of(column, 0, column->shape[0]);
    json_t *rows = json_array();
    for (size_t row = 0; row < column->shape[0]; row++)
        json_array_append_new(rows, list_of(column, row * column->shape[1], column->shape[1]));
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

/* A long run keeps its last value, which in evaluation is the positive. */
static void print_run(const struct feeder_column *column, size_t first, size_t count, size_t most) {
    for (size_t i = 0; i < MIN(count, most); i++) {
        bool skip = count > most && i == most - 1;
        if (skip) fputs(" ...", stdout);
        print_value(column, first + (skip ? count - 1 : i));
    }
    putchar('\n');
}

static void print_column(const struct feeder_column *column) {
    printf("%s %s[%zu", excerpt(span_of(column->name)).text, dtype_name((enum dtype)column->dtype),
           column->shape[0]);
    if (column->dimensions == 1) {
        fputs("]:", stdout);
        print_run(column, 0, column->shape[0], MOST_ROWS);
        return;
    }
    printf(", %zu]:\n", column->shape[1]);
    for (size_t row = 0; row < MIN(column->shape[0], MOST_ROWS); row++) {
        putchar(' ');
        print_run(column, row * column->shape[1], column->shape[1], MOST_IN_ROW);
    }
    if (column->shape[0] > MOST_ROWS) puts("  ...");
}

static int print_batch(const feeder_batch_t *batch, bool as_json, struct error *err) {
    json_t *out = json_object(), *columns = json_object();
    const char *name;
    for (size_t i = 0; (name = feeder_batch_attribute_name(batch, i)); i++) {
        struct feeder_attribute attribute;
        if (feeder_batch_attribute(batch, name, &attribute) == 0)
            json_object_set_new(out, name,
                                attribute.text ? json_string(attribute.text)
                                               : json_integer(attribute.number));
    }
    if (!as_json) options_print_values(stdout, "", out);
    const struct feeder_column *column;
    for (size_t i = 0; (column = feeder_batch_column_at(batch, i)); i++) {
        if (as_json)
            json_object_set_new(columns, column->name, column_json(column));
        else
            print_column(column);
    }
    json_object_set_new(out, "columns", columns);
    if (as_json) return command_print_json(out, err);
    json_decref(out);
    return 0;
}

int command_peek(const struct invocation *call, struct error *err) {
    struct feeder_error failure;
    feeder_stream_t *stream;
    feeder_batch_t *batch = NULL;
    bool got = feeder_open(&stream, call->dataset, call->options, &failure) == 0 &&
               feeder_next(stream, &batch, &failure) == 0;
    int rc = got ? print_batch(batch, call->json, err) : command_failed(&failure, err);
    feeder_batch_release(&batch);
    feeder_close(&stream);
    return rc;
}
