#include "source/csv_layout.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "source/input.h"
#include "source/names.h"

enum { NAME_LIMIT = 1 << 20 };

struct search {
    struct csv_layout *layout;
    const struct source_request *request;
    char *text, *end;
    const char *const *delimiters; /* to try, NULL-terminated */
};

static void use_delimiter(const struct search *search, const char *name) {
    search->layout->delimiter_name = name;
    search->layout->dialect =
        csv_dialect_of(name, (enum source_escape)search->request->keys->escape);
}

static struct span line_at(const struct search *search, char *line) {
    struct span text = {line, (size_t)(MIN(csv_next_line(line, search->end), search->end) - line)};
    while (text.size && (line[text.size - 1] == '\n' || line[text.size - 1] == '\r')) text.size--;
    return text;
}

static int match(const struct search *search, const json_t *names, size_t *found,
                 struct error *err) {
    const struct source_request *request = search->request;
    return names_match(names, request->columns, request->column_count, search->layout->places,
                       found, err);
}

/* Reads the record at line as folded names, leaving the text as it is. A record with broken quotes
 * has none. */
static int read_names(const struct search *search, char *line, json_t **names, struct error *err) {
    const struct csv_dialect *dialect = &search->layout->dialect;
    struct csv_record record = {0};
    size_t size = (size_t)(MIN(csv_split(dialect, line, search->end, &record), search->end) - line);
    record.capacity = record.fault || record.count > NAME_LIMIT ? 0 : record.count;
    record.fields = array_zeroed(record.capacity, sizeof *record.fields);
    char *copy = calloc(1, size + ARRAY_SLACK);
    int rc = (*names = json_array()) && record.fields && copy ? 0 : error_memory(err);
    if (!rc) {
        memcpy(copy, line, size);
        copy[size] = '\n';
        csv_split(dialect, copy, copy + size, &record);
    }
    for (size_t i = 0; !rc && i < record.capacity; i++)
        if (json_array_append_new(*names, names_fold(csv_unescape(dialect, &record.fields[i]))) < 0)
            rc = error_memory(err);
    free(copy);
    free(record.fields);
    return rc;
}

static int take_header(const struct search *search, char *line, struct error *err) {
    struct csv_layout *layout = search->layout;
    struct csv_record record = {0};
    char *next = csv_split(&layout->dialect, line, search->end, &record);
    layout->top_lines = layout->title_lines + record.lines;
    layout->top_bytes = (size_t)(MIN(next, search->end) - search->text);
    if (!search->request->keys->columns) {
        layout->field_count = record.filled;
        layout->open_ended = record.count > record.filled;
    }
    struct span text = line_at(search, line);
    return record.lines == 1 ? array_append(&layout->header, text.data, text.size, err) : 0;
}

static int explain_first_line(const struct search *search, const char *problem, const char *remedy,
                              struct error *err) {
    struct span first = line_at(search, search->text);
    search->layout->title_lines = 0;
    return error_set(err, -EINVAL, "%s; this line is '%s'; %s", problem, excerpt(first).text,
                     text_valid(first) ? remedy : "it is not UTF-8 text: " ENCODING_REMEDY);
}

static int explain_no_header(const struct search *search, struct error *err) {
    const struct source_request *request = search->request;
    char remedy[400] = "";
    text_append(remedy, sizeof remedy,
                "if the file has none, list its columns, as in 'columns: %s'; if it has other "
                "names, give them in the keys",
                request->example);
    for (size_t i = 0; i < request->column_count; i++)
        text_append(remedy, sizeof remedy, "%s '%s'", i ? "," : "", request->columns[i].key);
    return explain_first_line(search, "found no header with the expected column names", remedy,
                              err);
}

/* The header is the first line that, under some delimiter, has every required name. Failing that,
 * the line that came closest explains what is missing. */
static int find_header(const struct search *search, struct error *err) {
    size_t most_found = 0, closest_line = 0;
    char *line = search->text;
    for (size_t number = 0; number < CSV_HEADER_LINES && line < search->end; number++) {
        for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
            use_delimiter(search, *delimiter);
            json_t *names;
            struct error fault;
            size_t found = 0;
            int rc = read_names(search, line, &names, &fault);
            if (!rc) rc = match(search, names, &found, &fault);
            json_decref(names);
            search->layout->title_lines = number;
            if (!rc) return take_header(search, line, err);
            if (rc == -ENOMEM) return error_memory(err);
            if (found <= most_found) continue;
            most_found = found;
            closest_line = number;
            *err = fault;
        }
        line = csv_next_line(line, search->end);
    }
    search->layout->title_lines = closest_line;
    return most_found ? err->code : explain_no_header(search, err);
}

/* The first delimiter under which the most records have the listed number of fields. */
static int find_delimiter(const struct search *search, struct error *err) {
    const char *best = NULL;
    size_t most_fitting = 0, most_fields = 0;
    for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
        use_delimiter(search, *delimiter);
        size_t fitting = 0;
        char *at = search->text;
        for (size_t number = 0; number < CSV_HEADER_LINES && at < search->end; number++) {
            struct csv_record record = {0};
            at = csv_split(&search->layout->dialect, at, search->end, &record);
            fitting += record.filled && !record.fault && csv_layout_fits(search->layout, &record);
            if (!number) most_fields = MAX(most_fields, record.count);
        }
        if (fitting > most_fitting || !search->delimiters[1]) best = *delimiter;
        most_fitting = MAX(most_fitting, fitting);
    }
    if (best) {
        use_delimiter(search, best);
        return 0;
    }
    char problem[128];
    snprintf(problem, sizeof problem,
             "'columns' lists %zu names, but the usual delimiters give up to %zu fields",
             search->layout->field_count, most_fields);
    return explain_first_line(search, problem, "list every column, or set 'delimiter' or 'escape'",
                              err);
}

static bool same_names(const json_t *a, const json_t *b) {
    json_t *seen = json_object();
    for (size_t i = 0; i < json_array_size(b); i++)
        json_object_set_new(seen, json_string_value(json_array_get(b, i)), json_null());
    size_t shared = 0;
    while (shared < json_array_size(a) &&
           json_object_get(seen, json_string_value(json_array_get(a, shared))))
        shared++;
    json_decref(seen);
    return shared == json_array_size(a);
}

/* With listed columns only the first row can be a header, so that no data is taken for a title.
 * One that spells the listed names says where they are; one with other known names must agree. */
static int check_first_row(const struct search *search, const json_t *listed, const json_t *row,
                           struct error *err) {
    size_t found, size = search->request->column_count * sizeof(size_t),
                  *places = search->layout->places;
    if (same_names(listed, row)) {
        TRY(match(search, row, &found, err));
        return take_header(search, search->text, err);
    }
    struct array listed_places = {0};
    TRY(array_append(&listed_places, places, size, err));
    int rc = match(search, row, &found, err) == -ENOMEM ? -ENOMEM : 0;
    bool agrees = true, is_header = found >= MIN(2, search->request->column_count);
    for (size_t i = 0; i < search->request->column_count; i++)
        agrees &= places[i] == COLUMN_ABSENT || places[i] == ((size_t *)listed_places.data)[i];
    memcpy(places, listed_places.data, size);
    array_free(&listed_places);
    if (rc < 0 || !is_header) return rc;
    if (agrees) return take_header(search, search->text, err);
    return explain_first_line(
        search, "the header and the key 'columns' disagree about the order of the columns",
        "remove 'columns', or set header: true to overrule the header", err);
}

static int use_listed_columns(const struct search *search, struct error *err) {
    const struct source_keys *keys = search->request->keys;
    json_t *listed, *row = NULL;
    size_t found;
    TRY(source_expand_names(keys->columns, &listed, err));
    int rc = 0;
    search->layout->field_count = json_array_size(listed);
    for (size_t i = 0; !rc && i < json_array_size(listed); i++)
        if (json_array_set_new(
                listed, i, names_fold(span_of(json_string_value(json_array_get(listed, i))))) < 0)
            rc = error_memory(err);
    if (!rc && (rc = match(search, listed, &found, err)) < 0)
        error_prefix(err, "in the key 'columns', ");
    if (!rc) rc = find_delimiter(search, err);
    if (!rc && keys->header == HEADER_TRUE) rc = take_header(search, search->text, err);
    if (!rc && keys->header == HEADER_AUTO) rc = read_names(search, search->text, &row, err);
    if (!rc && row) rc = check_first_row(search, listed, row, err);
    json_decref(listed);
    json_decref(row);
    return rc;
}

int csv_layout_find(struct csv_layout *layout, const struct source_request *request, char *text,
                    char *end, struct error *err) {
    static const char *const usual[] = {"tab", "::", "comma", "semicolon", "pipe", "space", NULL};
    const char *const given[] = {request->keys->delimiter, NULL};
    struct search search = {layout, request, text, end,
                            strcasecmp(given[0], "auto") == 0 ? usual : given};
    *layout = (struct csv_layout){.places = array_zeroed(request->column_count, sizeof(size_t))};
    if (!layout->places) return error_memory(err);
    return request->keys->columns ? use_listed_columns(&search, err) : find_header(&search, err);
}

void csv_layout_free(struct csv_layout *layout) {
    free(layout->places);
    array_free(&layout->header);
    *layout = (struct csv_layout){0};
}
