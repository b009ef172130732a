#include "source/formats/csv/search.h"

#include <stdlib.h>
#include <string.h>

#include "source/io/input.h"

enum { NAME_LIMIT = 1 << 20 };

void csv_use_delimiter(const struct csv_search *search, const char *name) {
    search->layout->delimiter_name = name;
    struct csv_dialect *dialect = &search->layout->dialect;
    int64_t escape = search->request->settings->escape;
    *dialect =
        csv_dialect_of(name, escape == OPTION_UNSET ? ESCAPE_QUOTE : (enum source_escape)escape);
    if (escape == OPTION_UNSET && search->request->defaults.literal_tabs &&
        dialect->delimiter[0] == '\t')
        dialect->escape = ESCAPE_NONE;
}

struct span csv_line_at(const struct csv_search *search, char *line) {
    struct span text = {line, (size_t)(MIN(line_next(line, search->end), search->end) - line)};
    while (text.size && ends_line(line[text.size - 1])) text.size--;
    return text;
}

int csv_match(const struct csv_search *search, json_t *names, size_t *found, struct error *err) {
    return selection_match(&search->layout->selection, search->request, names, found, err);
}

int csv_read_names(const struct csv_search *search, char *line, json_t **names, struct error *err) {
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
    for (size_t i = 0; !rc && i < record.capacity; i++) {
        struct span name = csv_unescape(dialect, &record.fields[i]);
        if (json_array_append_new(*names, json_stringn_nocheck(name.data, name.size)) < 0)
            rc = error_memory(err);
    }
    free(copy);
    free(record.fields);
    return rc;
}

int csv_take_header(const struct csv_search *search, char *line, bool binding, struct error *err) {
    struct csv_layout *layout = search->layout;
    struct csv_record record = {0};
    char *next = csv_split(&layout->dialect, line, search->end, &record);
    layout->top_lines = layout->title_lines + record.lines;
    layout->top_bytes = (size_t)(MIN(next, search->end) - search->text);
    if (binding) {
        layout->field_count = record.filled;
        layout->open_ended = record.count > record.filled;
    }
    for (char *title = search->text; title < line; title = line_next(title, search->end)) {
        csv_split(&layout->dialect, title, search->end, &record);
        layout->title_like_data |=
            record.filled == layout->field_count &&
            (record.filled > 1 || search->request->defaults.single_field_rows);
    }
    json_t *names;
    int rc = csv_read_names(search, line, &names, err);
    if (!rc) csv_names_set(&layout->names, names);
    json_decref(names);
    return rc;
}

int csv_explain_first_line(const struct csv_search *search, const char *problem, const char *remedy,
                           struct error *err) {
    struct span first = csv_line_at(search, search->text);
    search->layout->title_lines = 0;
    return error_set(err, -EINVAL, "%s; this line is '%s'; %s", problem, excerpt(first).text,
                     text_valid(first) ? remedy : "it is not UTF-8 text: " ENCODING_REMEDY);
}
