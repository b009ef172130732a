#include "source/formats/csv/first_row.h"

#include "source/formats/csv/search.h"

enum {
    MIN_LATER_ROWS = 2,
    MIN_COUNTING_FIELDS = 3, /* among rows of numbers, "0,1" is too likely to be data */
};

static bool is_number(const json_t *fields, size_t field) {
    double value;
    return field < json_array_size(fields) && number_parse(names_at(fields, field), true, &value);
}

static size_t count_numbers(const json_t *fields) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(fields); i++) count += is_number(fields, i);
    return count;
}

/* Whether the first fields are 0, 1, 2 and so on, as pandas names the columns of an array. */
static bool counts_from_zero(const json_t *fields, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int64_t number;
        if (!number_parse_int(names_at(fields, i), &number) || number != (int64_t)i) return false;
    }
    return count > 1;
}

/* rows has the fields of each of the top rows. */
static bool has_numeric_column_below(const json_t *rows, size_t field_count) {
    for (size_t field = 0; field < field_count; field++) {
        size_t row = 1;
        while (row < json_array_size(rows) && is_number(json_array_get(rows, row), field)) row++;
        bool is_named = names_at(json_array_get(rows, 0), field).size > 0;
        if (is_named && row == json_array_size(rows) && row > MIN_LATER_ROWS) return true;
    }
    return false;
}

static bool looks_like_header(const json_t *rows, size_t field_count) {
    const json_t *first = json_array_get(rows, 0);
    if (json_array_size(rows) < 2 || json_array_size(first) < field_count) return false;
    if (counts_from_zero(first, field_count))
        return field_count >= MIN_COUNTING_FIELDS ||
               count_numbers(json_array_get(rows, 1)) < field_count;
    return count_numbers(first) == 0 && has_numeric_column_below(rows, field_count);
}

static int read_top_rows(const struct csv_search *search, json_t *rows, struct error *err) {
    char *at = search->text;
    for (size_t i = 0; i < TOP_LINES && at < search->end; i++) {
        struct csv_record record;
        char *next = csv_search_measure(search, at, &record);
        json_t *fields = NULL;
        if (record.trimmed_count) TRY(csv_search_read_fields(search, at, &fields, err));
        if (fields && json_array_append_new(rows, fields) < 0) return error_memory(err);
        at = next;
    }
    return 0;
}

int first_row_check(const struct reader *reader, struct csv_layout *layout, struct error *err) {
    const struct source_request *request = reader->request;
    bool has_names = layout->selection.names;
    if (request->settings->header != HEADER_AUTO || layout->lines_before_data || !has_names)
        return 0;
    const struct csv_search search = {.layout = layout,
                                      .request = request,
                                      .text = reader->pending.data,
                                      .end = reader_pending_end(reader)};
    json_t *rows = json_array();
    int rc = read_top_rows(&search, rows, err);
    if (!rc && looks_like_header(rows, layout->field_count))
        report_warn_once(request->report, "header as row",
                         "%s:%zu: '%s' is read as a row, but looks like a header; set header: true "
                         "to skip it, or header: false if it is data",
                         reader->file->path, reader->line,
                         excerpt(csv_search_first_line(&search)).text);
    json_decref(rows);
    return rc;
}
