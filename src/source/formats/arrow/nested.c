#include "source/formats/arrow/nested.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "source/formats/arrow/metadata.h"
#include "source/formats/reader.h"

bool arrow_is_nested(const struct ArrowSchema *schema) {
    return (schema->dictionary ? schema->dictionary : schema)->format[0] == '+';
}

/* False for a type that cannot be written. */
static bool classify(struct arrow_nested *nested, const struct ArrowSchema *schema) {
    if (!arrow_is_nested(schema)) {
        bool is_json = span_spells(arrow_metadata(schema, "ARROW:extension:name"), "arrow.json");
        nested->nesting = is_json ? NESTING_JSON : NESTING_NONE;
        return arrow_column_init(&nested->column, schema);
    }
    if (schema->dictionary) {
        nested->nesting = NESTING_DICTIONARY;
        nested->column.index_layout = (enum arrow_layout)schema->format[0];
    } else if (strcmp(schema->format, "+s") == 0) {
        nested->nesting = NESTING_STRUCT;
    } else if (strcmp(schema->format, "+m") == 0) {
        nested->nesting = NESTING_MAP;
        nested->column.list_layout = ARROW_INT32;
        return !arrow_is_nested(schema->children[0]->children[0]);
    } else {
        nested->nesting = NESTING_LIST;
        return arrow_column_init_list(&nested->column, schema);
    }
    return true;
}

int arrow_nested_init(struct arrow_nested *nested, const struct ArrowSchema *schema,
                      struct error *err) {
    *nested = (struct arrow_nested){.name = strdup(schema->name ? schema->name : "")};
    if (!nested->name) return error_memory(err);
    if (!classify(nested, schema)) return error_set(err, -ENOTSUP, "its type is not supported");
    bool is_dictionary = nested->nesting == NESTING_DICTIONARY;
    size_t count = is_dictionary ? 1 : (size_t)schema->n_children;
    nested->children = array_zeroed(count, sizeof *nested->children);
    if (!nested->children) return error_memory(err);
    nested->child_count = count;
    for (size_t i = 0; i < count; i++)
        TRY(arrow_nested_init(&nested->children[i],
                              is_dictionary ? schema->dictionary : schema->children[i], err));
    return 0;
}

void arrow_nested_free(struct arrow_nested *nested) {
    for (size_t i = 0; i < nested->child_count; i++) arrow_nested_free(&nested->children[i]);
    free(nested->children);
    free(nested->name);
}

bool arrow_nested_indexes_valid(const struct arrow_nested *nested, const struct ArrowArray *array) {
    if (!arrow_column_indexes_valid(&nested->column, array)) return false;
    if (nested->nesting == NESTING_DICTIONARY)
        return arrow_nested_indexes_valid(nested->children, array->dictionary);
    for (size_t i = 0; i < nested->child_count; i++)
        if (!arrow_nested_indexes_valid(&nested->children[i], array->children[i])) return false;
    return true;
}

static int write_span(struct array *out, struct span text, struct error *err) {
    /* A dictionary lets a small file repeat a long value without end. */
    if (out->size + text.size > MAX_RECORD_BYTES)
        return error_set(err, -E2BIG,
                         "this row is longer than 64 MiB as JSON, the limit; split it");
    return array_append(out, text.data, text.size, err);
}

static int write_text(struct array *out, const char *text, struct error *err) {
    return write_span(out, span_of(text), err);
}

static int write_escape(struct array *out, unsigned char byte, struct error *err) {
    char escape[8] = {'\\', (char)(byte == '\n' ? 'n' : byte)};
    if (byte < ' ' && byte != '\n') snprintf(escape, sizeof escape, "\\u%04x", byte);
    return write_text(out, escape, err);
}

/* Whether the text is valid UTF-8 is checked later, for the whole value at once. */
static int write_string(struct array *out, struct span text, struct error *err) {
    TRY(write_text(out, "\"", err));
    size_t written = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        TRY(write_span(out, (struct span){text.data + written, i - written}, err));
        TRY(write_escape(out, byte, err));
        written = i + 1;
    }
    TRY(write_span(out, (struct span){text.data + written, text.size - written}, err));
    return write_text(out, "\"", err);
}

/* A time in nested data was mostly a text that Arrow's reader of JSON took for one. */
static int write_time(struct array *out, struct timestamp time, bool is_day, struct error *err) {
    time_t seconds = time.whole;
    struct tm parts;
    char text[64];
    if (!gmtime_r(&seconds, &parts))
        return error_set(err, -EINVAL, "this row has a time that is out of all range; correct it");
    strftime(text, sizeof text, is_day ? "%04Y-%m-%d" : "%04Y-%m-%dT%H:%M:%S", &parts);
    if (time.billionths) text_append(text, sizeof text, ".%09" PRIu32, time.billionths);
    return write_string(out, span_of(text), err);
}

/* JSON has no words for these, so they are written as Python's json does. */
static const char *word_for_real(double value) {
    if (isnan(value)) return "NaN";
    if (isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
    return NULL;
}

static int refuse_unreadable(const struct cell *cell, struct error *err) {
    return error_set(err, -EINVAL, "this row has %s among its nested values; save text instead",
                     excerpt(cell->text).text);
}

static int write_single(const struct arrow_nested *nested, const struct ArrowArray *array,
                        int64_t row, struct array *out, struct error *err) {
    const struct arrow_column *column = &nested->column;
    struct cell_spelling cell_buffer, text_buffer;
    struct cell cell;
    arrow_column_cell(column, array, row, &cell_buffer, &cell);
    if (cell.type == CELL_MISSING) return write_text(out, "null", err);
    if (cell.type == CELL_UNREADABLE) return refuse_unreadable(&cell, err);
    if (cell.type == CELL_TIME)
        return write_time(out, cell.time, column->layout == ARROW_INT32, err);
    if (column->layout == ARROW_BOOL) return write_text(out, cell.whole ? "true" : "false", err);
    bool is_real = cell.type == CELL_FLOAT || cell.type == CELL_DOUBLE;
    const char *word = is_real ? word_for_real(cell.real) : NULL;
    if (word) return write_text(out, word, err);

    struct span text = cell_text(&cell, &text_buffer);
    bool is_number =
        cell.type != CELL_TEXT || column->layout == ARROW_DECIMAL || column->layout == ARROW_UINT64;
    if (is_number || (nested->nesting == NESTING_JSON && text.size))
        return write_span(out, text, err);
    return write_string(out, text, err);
}

static int write_struct(const struct arrow_nested *nested, const struct ArrowArray *array,
                        int64_t row, struct array *out, struct error *err) {
    TRY(write_text(out, "{", err));
    for (size_t i = 0; i < nested->child_count; i++) {
        const struct arrow_nested *member = &nested->children[i];
        if (i) TRY(write_text(out, ",", err));
        TRY(write_string(out, span_of(member->name), err));
        TRY(write_text(out, ":", err));
        TRY(arrow_nested_write(member, array->children[i], array->offset + row, out, err));
    }
    return write_text(out, "}", err);
}

static int write_map_entry(const struct arrow_nested *entry, const struct ArrowArray *array,
                           int64_t row, struct array *out, struct error *err) {
    enum { KEY, VALUE };
    int64_t slot = array->offset + row;
    struct cell_spelling cell_buffer, text_buffer;
    struct cell key;
    arrow_column_cell(&entry->children[KEY].column, array->children[KEY], slot, &cell_buffer, &key);
    if (key.type == CELL_UNREADABLE) return refuse_unreadable(&key, err);
    TRY(write_string(out, cell_text(&key, &text_buffer), err));
    TRY(write_text(out, ":", err));
    return arrow_nested_write(&entry->children[VALUE], array->children[VALUE], slot, out, err);
}

static int write_list_or_map(const struct arrow_nested *nested, const struct ArrowArray *array,
                             int64_t row, struct array *out, struct error *err) {
    bool is_map = nested->nesting == NESTING_MAP;
    struct arrow_list list = {0};
    arrow_column_list(&nested->column, array, row, &list);
    TRY(write_text(out, is_map ? "{" : "[", err));
    for (int64_t item = list.first; item < list.first + list.count; item++) {
        if (item > list.first) TRY(write_text(out, ",", err));
        if (is_map)
            TRY(write_map_entry(nested->children, array->children[0], item, out, err));
        else
            TRY(arrow_nested_write(nested->children, array->children[0], item, out, err));
    }
    return write_text(out, is_map ? "}" : "]", err);
}

int arrow_nested_write(const struct arrow_nested *nested, const struct ArrowArray *array,
                       int64_t row, struct array *out, struct error *err) {
    if (arrow_row_is_null(array, row)) return write_text(out, "null", err);
    switch (nested->nesting) {
    case NESTING_STRUCT: return write_struct(nested, array, row, out, err);
    case NESTING_LIST:
    case NESTING_MAP: return write_list_or_map(nested, array, row, out, err);
    case NESTING_DICTIONARY:
        return arrow_nested_write(nested->children, array->dictionary,
                                  arrow_column_index(&nested->column, array, row), out, err);
    default: return write_single(nested, array, row, out, err);
    }
}
