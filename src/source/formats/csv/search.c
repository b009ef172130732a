#include "source/formats/csv/search.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "source/io/input.h"

/* A record with more fields than this is read as having none. */
enum { MAX_HEADER_FIELDS = 1 << 20 };

void csv_search_use_delimiter(const struct csv_search *search, const char *name) {
    struct csv_layout *layout = search->layout;
    const struct source_request *request = search->request;
    layout->delimiter_name = name;
    layout->dialect = csv_dialect_of(name, ESCAPE_QUOTE);
    if (request->settings->decimal != DECIMAL_AUTO)
        layout->dialect.decimal_comma = request->settings->decimal == DECIMAL_COMMA;
    if (request->settings->escape != OPTION_UNSET)
        layout->dialect.escape = (enum source_escape)request->settings->escape;
    else if (request->defaults.literal_tabs && layout->dialect.delimiter[0] == '\t')
        layout->dialect.escape = ESCAPE_NONE;
}

struct span csv_search_first_line(const struct csv_search *search) {
    return (struct span){search->text, line_size(search->text)};
}

char *csv_search_measure(const struct csv_search *search, char *start, struct csv_record *record) {
    assert(start >= search->text && start <= search->end);
    *record = (struct csv_record){0};
    char *next = csv_split(&search->layout->dialect, start, search->end, record);
    return MIN(next, search->end);
}

/* Appends the first count fields of a record to the array. */
static int append_fields(json_t *array, const struct csv_dialect *dialect, struct span text,
                         size_t count, struct error *err) {
    struct csv_record record = {.capacity = count};
    record.fields = array_zeroed(count, sizeof *record.fields);
    char *copy = calloc(1, text.size + ARRAY_SLACK); /* because unescaping changes the text */
    int rc = 0;
    if (!record.fields || !copy) {
        rc = error_memory(err);
        goto done;
    }
    memcpy(copy, text.data, text.size);
    copy[text.size] = '\n';
    csv_split(dialect, copy, copy + text.size, &record);
    for (size_t i = 0; i < count; i++) {
        struct span value = csv_unescape(dialect, &record.fields[i]);
        if (json_array_append_new(array, json_stringn_nocheck(value.data, value.size)) < 0) {
            rc = error_memory(err);
            goto done;
        }
    }
done:
    free(copy);
    free(record.fields);
    return rc;
}

int csv_search_read_fields(const struct csv_search *search, char *start, json_t **fields,
                           struct error *err) {
    *fields = json_array();
    if (!*fields) return error_memory(err);
    struct csv_record record;
    char *next = csv_search_measure(search, start, &record);
    if (record.quote_error || record.count > MAX_HEADER_FIELDS) return 0;
    struct span text = {start, (size_t)(next - start)};
    int rc = append_fields(*fields, &search->layout->dialect, text, record.count, err);
    if (rc < 0) {
        json_decref(*fields);
        *fields = NULL;
    }
    return rc;
}

/* Whether any line above the header could be a row. */
static bool title_looks_like_data(const struct csv_search *search, const char *header) {
    size_t field_count = search->layout->field_count;
    const struct source_request *request = search->request;
    if (field_count <= 1 && !request->defaults.single_field_rows && !request->documents)
        return false;
    for (char *line = search->text; line < header; line = line_next(line, search->end)) {
        struct csv_record record;
        csv_search_measure(search, line, &record);
        if (record.trimmed_count == field_count) return true;
    }
    return false;
}

int csv_search_take_header(const struct csv_search *search, char *start, enum row_width width,
                           struct error *err) {
    struct csv_layout *layout = search->layout;
    struct csv_record header;
    char *data = csv_search_measure(search, start, &header);
    layout->lines_before_data = layout->title_lines + header.lines;
    layout->bytes_before_data = (size_t)(data - search->text);
    if (width == WIDTH_FROM_HEADER) {
        layout->field_count = header.trimmed_count;
        layout->open_ended = header.count > header.trimmed_count;
    }
    layout->title_like_data = title_looks_like_data(search, start);

    json_t *names;
    TRY(csv_search_read_fields(search, start, &names, err));
    header_names_set(&layout->header_names, names);
    json_decref(names);
    return 0;
}

int csv_search_explain_first_line(const struct csv_search *search, const char *problem,
                                  const char *remedy, struct error *err) {
    struct span line = csv_search_first_line(search);
    if (!text_valid(line)) remedy = "it is not UTF-8 text: " ENCODING_REMEDY;
    search->layout->title_lines = 0;
    return error_set(err, -EINVAL, "%s; this line is '%s'; %s", problem, excerpt(line).text,
                     remedy);
}
