#include "source/csv_layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/number.h"
#include "source/input.h"

enum { NAME_LIMIT = 1 << 20, NAMES_SHOWN = 4 };

struct search {
    struct csv_layout *layout;
    const struct source_request *request;
    char *text, *end;
    const char *const *delimiters; /* to try, NULL-terminated */
};

static void use_delimiter(const struct search *search, const char *name) {
    search->layout->delimiter_name = name;
    struct csv_dialect *dialect = &search->layout->dialect;
    int64_t escape = search->request->keys->escape;
    *dialect =
        csv_dialect_of(name, escape == OPTION_UNSET ? ESCAPE_QUOTE : (enum source_escape)escape);
    if (escape == OPTION_UNSET && search->request->free_names && dialect->delimiter[0] == '\t')
        dialect->escape = ESCAPE_NONE;
}

static struct span line_at(const struct search *search, char *line) {
    struct span text = {line, (size_t)(MIN(csv_next_line(line, search->end), search->end) - line)};
    while (text.size && ends_line(line[text.size - 1])) text.size--;
    return text;
}

static int match(const struct search *search, json_t *names, size_t *found, struct error *err) {
    return selection_match(&search->layout->selection, search->request, names, found, err);
}

/* Reads the record at line as names, leaving the text as it is. A record with broken quotes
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
    for (size_t i = 0; !rc && i < record.capacity; i++) {
        struct span name = csv_unescape(dialect, &record.fields[i]);
        if (json_array_append_new(*names, json_stringn_nocheck(name.data, name.size)) < 0)
            rc = error_memory(err);
    }
    free(copy);
    free(record.fields);
    return rc;
}

/* With binding, the header says how many fields a record has. */
static int take_header(const struct search *search, char *line, bool binding, struct error *err) {
    struct csv_layout *layout = search->layout;
    struct csv_record record = {0};
    char *next = csv_split(&layout->dialect, line, search->end, &record);
    layout->top_lines = layout->title_lines + record.lines;
    layout->top_bytes = (size_t)(MIN(next, search->end) - search->text);
    if (binding) {
        layout->field_count = record.filled;
        layout->open_ended = record.count > record.filled;
    }
    for (char *title = search->text; title < line; title = csv_next_line(title, search->end)) {
        csv_split(&layout->dialect, title, search->end, &record);
        layout->title_like_data |=
            record.filled == layout->field_count && (record.filled > 1 || search->request->prose);
    }
    json_t *names;
    int rc = read_names(search, line, &names, err);
    if (!rc) csv_names_set(&layout->names, names);
    json_decref(names);
    return rc;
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
        if (!i || strcmp(request->columns[i].key, request->columns[i - 1].key) != 0)
            text_append(remedy, sizeof remedy, "%s '%s'", i ? "," : "", request->columns[i].key);
    char problem[300] = "found no header with the expected column names";
    for (size_t i = 0; i < request->column_count; i++)
        if (request->columns[i].name && i < NAMES_SHOWN)
            text_append(problem, sizeof problem, " (%s: %s)", request->columns[i].key,
                        request->columns[i].name);
    if (request->features && request->features->listed)
        text_append(problem, sizeof problem, " (features: %s)",
                    options_show(request->features->listed).text);
    return explain_first_line(search, problem, remedy, err);
}

/* What a record holds, by the current delimiter. */
struct looks {
    char *line;
    size_t fields, numbers, words;
    bool unlabelled; /* it starts with a word, though there are numbers after that */
    bool counting;   /* it is 0, 1, 2 and so on, as pandas names columns by default */
};

static int look_at(const struct search *search, char *line, struct looks *looks,
                   struct error *err) {
    json_t *names;
    int rc = read_names(search, line, &names, err);
    *looks = (struct looks){line, json_array_size(names), .counting = true};
    for (size_t i = 0; i < looks->fields; i++) {
        struct cell cell = {CELL_TEXT, .decimal_comma = search->layout->dialect.delimiter[0] == ';',
                            .text = names_at(names, i)};
        float value = NAN;
        int64_t whole;
        looks->counting &=
            cell.text.size ? number_parse_int(cell.text, &whole) && whole == (int64_t)looks->numbers
                           : !i;
        if (!cell_feature(&cell, &value))
            looks->words++;
        else
            looks->numbers += !isnan(value);
    }
    looks->counting &= looks->numbers >= 3;
    float first;
    looks->unlabelled =
        looks->numbers &&
        !cell_feature(&(struct cell){CELL_TEXT, .decimal_comma = true, .text = names_at(names, 0)},
                      &first);
    json_decref(names);
    return rc;
}

/* "label: 0" may be meant as a place, and would then find a row of data that starts with 0. */
static int take_named_header(const struct search *search, char *line, struct error *err) {
    struct looks looks;
    TRY(look_at(search, line, &looks, err));
    if (looks.words || looks.counting || search->request->keys->header == HEADER_TRUE)
        return take_header(search, line, true, err);
    return error_set(
        err, -EINVAL,
        "this row of numbers has the names that the config gives, but keys take names, not places; "
        "name the columns in 'columns', or set header: true if this is the header");
}

/* The header is the first line that, under some delimiter, has every required name. Failing that,
 * the line that came closest explains what is missing. */
static int find_header(const struct search *search, size_t *most_found, struct error *err) {
    size_t closest_line = *most_found = 0;
    char *line = search->text;
    for (size_t number = 0; number < TOP_LINES && line < search->end; number++) {
        for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
            use_delimiter(search, *delimiter);
            json_t *names;
            struct error fault;
            size_t found = 0;
            int rc = read_names(search, line, &names, &fault);
            if (!rc) rc = match(search, names, &found, &fault);
            json_decref(names);
            search->layout->title_lines = number;
            if (!rc) return take_named_header(search, line, err);
            if (rc == -ENOMEM) return error_memory(err);
            if (found <= *most_found) continue;
            *most_found = found;
            closest_line = number;
            *err = fault;
        }
        line = csv_next_line(line, search->end);
    }
    search->layout->title_lines = closest_line;
    return *most_found ? err->code : explain_no_header(search, err);
}

/* The first delimiter under which the most records have the listed number of fields. */
static int find_delimiter(const struct search *search, struct error *err) {
    const char *best = NULL;
    size_t most_fitting = 0;
    for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
        use_delimiter(search, *delimiter);
        size_t fitting = 0;
        char *at = search->text;
        for (size_t number = 0; number < TOP_LINES && at < search->end; number++) {
            struct csv_record record = {0};
            at = csv_split(&search->layout->dialect, at, search->end, &record);
            fitting += record.filled && !record.fault && csv_layout_fits(search->layout, &record);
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
             "'columns' lists %zu names, and no usual delimiter gives that many well-formed fields",
             search->layout->field_count);
    return explain_first_line(search, problem, "list every column, or set 'delimiter' or 'escape'",
                              err);
}

/* With listed columns only the first row can be a header, so that no data is taken for a title.
 * One that spells the listed names says where they are; one with other known names must agree. */
static int check_first_row(const struct search *search, json_t *row, struct error *err) {
    const struct selection *listed = &search->layout->selection;
    size_t found = 0, count = search->request->column_count + listed->feature_count;
    if (names_within(listed->names, row)) {
        TRY(match(search, row, &found, err));
        return take_header(search, search->text, true, err);
    }
    struct selection own = {0};
    int rc = selection_match(&own, search->request, row, &found, err) == -ENOMEM ? -ENOMEM : 0;
    bool agrees = true, is_header = found >= MIN(2, count);
    for (size_t i = 0; !rc && i < count; i++)
        agrees &= own.places[i] == COLUMN_ABSENT || own.places[i] == listed->places[i];
    selection_free(&own);
    if (rc < 0 || !is_header) return rc;
    if (agrees) return take_header(search, search->text, false, err);
    return explain_first_line(
        search, "the header and the key 'columns' disagree about the order of the columns",
        "remove 'columns', or set header: true to overrule the header", err);
}

static int use_listed_columns(const struct search *search, struct error *err) {
    struct csv_layout *layout = search->layout;
    int64_t header = search->request->keys->header;
    TRY(selection_from_key(&layout->selection, search->request, err));
    layout->field_count = json_array_size(layout->selection.names);
    csv_names_set(&layout->names, layout->selection.names);
    TRY(find_delimiter(search, err));
    if (header != HEADER_AUTO)
        return header == HEADER_TRUE ? take_header(search, search->text, false, err) : 0;
    json_t *row;
    int rc = read_names(search, search->text, &row, err);
    if (!rc) rc = check_first_row(search, row, err);
    json_decref(row);
    return rc;
}

/* The number of fields that all the top records have, or 0, and whether any fills its last. */
static size_t even_width(const struct search *search, bool *filled) {
    size_t width = 0;
    char *at = search->text;
    *filled = false;
    for (size_t number = 0; number < TOP_LINES && at < search->end; number++) {
        struct csv_record record = {0};
        at = csv_split(&search->layout->dialect, at, search->end, &record);
        if (!record.filled) continue;
        if (width && record.count != width) return 0;
        width = record.count;
        *filled |= record.filled == width;
    }
    return width;
}

/* A file that needs no label may have kept it, and every later column is then one further on. */
static int find_label(const struct search *search, bool *kept, struct error *err) {
    const json_t *all = search->request->with_label, *rest = search->request->keys->columns;
    size_t count = json_array_size(all), width = 0;
    bool filled = false;
    for (const char *const *name = search->delimiters; *name && width < MAX(count - 1, 2); name++) {
        use_delimiter(search, *name);
        width = search->layout->dialect.blanks && count == 2 ? 0 : even_width(search, &filled);
        if (width > count) width = 0;
    }
    if (!(*kept = width == count) || (filled && count > 2)) return 0;
    json_t *row;
    int rc = read_names(search, search->text, &row, err);
    bool named = !rc && names_within(rest, row);
    json_decref(row);
    bool label_is_last =
        json_equal(json_array_get(all, count - 2), json_array_get(rest, count - 2));
    if (rc < 0 || named || (label_is_last && count > 2)) return rc;
    return explain_first_line(search,
                              "the rows have one field more than 'columns' without the label, and "
                              "there is no telling whether it is the label",
                              "remove that field, or give the file a header", err);
}

static int use_unlabelled_columns(const struct search *search, struct error *err) {
    bool kept;
    TRY(find_label(search, &kept, err));
    struct source_keys keys = *search->request->keys;
    struct source_request request = *search->request;
    struct search own = *search;
    if (kept) keys.columns = request.with_label;
    request.keys = &keys, own.request = &request;
    return use_listed_columns(&own, err);
}

/* The top of the file by one delimiter. */
struct survey {
    struct looks first, first_usual; /* the first record, and the first of the most common width */
    size_t title_lines;              /* before the latter */
    size_t score;                    /* mostly for rows of numbers, and then for an even width */
};

static int survey(const struct search *search, struct survey *out, struct error *err) {
    struct looks rows[TOP_LINES];
    size_t count = 0, lines[TOP_LINES], most = 0;
    struct csv_record record = {0};
    for (size_t line = 0, at = 0; line < TOP_LINES && search->text + at < search->end;
         line += record.lines) {
        lines[count] = line;
        TRY(look_at(search, search->text + at, &rows[count], err));
        at = (size_t)(csv_split(&search->layout->dialect, search->text + at, search->end, &record) -
                      search->text);
        count += !count || record.filled;
    }
    *out = (struct survey){.first.line = search->text, .first_usual.line = search->text};
    for (size_t i = 0; i < count; i++) {
        size_t alike = 0, numeric = 0;
        if (rows[i].fields > 2 && rows[i].words == 1 && !rows[i].numbers && i + 1 < count)
            continue; /* a title, padded by a spreadsheet */
        for (size_t j = i; j < count; j++) {
            alike += rows[j].fields == rows[i].fields;
            numeric += rows[j].fields == rows[i].fields && !rows[j].words;
        }
        if (alike > most)
            *out = (struct survey){rows[0], rows[i], lines[i],
                                   rows[i].fields > 1 ? numeric * (TOP_LINES + 1) + alike : 0};
        most = MAX(most, alike);
    }
    return 0;
}

static bool looks_like_header(const struct looks *looks) {
    return looks->words && !looks->numbers;
}

/* For a config that names no column. */
static int guess_from_looks(const struct search *search, struct error *err) {
    struct csv_layout *layout = search->layout;
    int64_t header = search->request->keys->header;
    const char *best_delimiter = search->delimiters[0];
    struct survey best = {.first.line = search->text}, own;
    for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
        use_delimiter(search, *delimiter);
        TRY(survey(search, &own, err));
        if (delimiter == search->delimiters || own.score > best.score)
            best = own, best_delimiter = *delimiter;
    }
    use_delimiter(search, best_delimiter);
    layout->field_count = best.first_usual.fields;
    if (best.first.words && !text_valid(line_at(search, search->text)) &&
        (!best.score || memchr(search->text, 0, 8)))
        return explain_first_line(search, "this is no format that feederd reads", "", err);
    if (header == HEADER_AUTO && best.first.counting)
        return explain_first_line(search,
                                  "the first row could be data, or the default names of pandas",
                                  "set header: true or header: false", err);
    if (header == HEADER_AUTO && looks_like_header(&best.first_usual)) {
        layout->title_lines = best.title_lines;
        best.first = best.first_usual;
    } else if (header == HEADER_AUTO && best.score &&
               (best.title_lines ? best.first.words > 0 : best.first.unlabelled)) {
        return explain_first_line(
            search, "the first row is neither like the other rows nor plainly a header",
            "set skip_rows if it is a title, or header: true if it names the columns", err);
    }
    layout->header_guessed = header == HEADER_AUTO && looks_like_header(&best.first);
    if (header != HEADER_TRUE && !layout->header_guessed) return 0;
    size_t found;
    TRY(take_header(search, best.first.line, true, err));
    return match(search, layout->names.list, &found, err);
}

/* A first row with only some of the names could be a header or data. */
static int find_header_or_assume(const struct search *search, struct error *err) {
    struct source_request request = *search->request;
    struct source_keys keys = *request.keys;
    if (keys.header != HEADER_FALSE) {
        size_t found;
        int rc = find_header(search, &found, err);
        if (rc != -EINVAL && rc != -ENOENT) return rc;
        if (found >= 2 && !search->layout->title_lines) {
            text_append(err->message, sizeof err->message,
                        ", or if this line is data, set header: false");
            return rc;
        }
        csv_layout_free(search->layout);
    }
    if (request.usual->reordered)
        return error_set(err, -EINVAL,
                         "it has no header, and that of %s is not %s; give every file a header, or "
                         "list the order in 'columns'",
                         request.usual->reordered, request.example);
    keys.columns = request.usual->names;
    keys.header = keys.header == HEADER_TRUE ? HEADER_TRUE : HEADER_FALSE;
    request.keys = &keys;
    return csv_layout_find(search->layout, &request, search->text, search->end, err);
}

static const char *const *delimiters_to_try(const struct source_request *request, char *text) {
    static const char *const usual[] = {"tab", "::", "comma", "semicolon", "pipe", "space", NULL};
    static const char *const for_names[] = {"tab",   "comma", "semicolon", "pipe",
                                            "space", "::",    NULL};
    static const char *const only_tab[] = {"tab", NULL};
    static const char *const for_prose[] = {"tab", "::", "comma", "semicolon", "pipe", NULL};
    if (!request->free_names) return request->prose ? for_prose : usual;
    return *csv_find_any(text, '\t', '\t', '\t') == '\t' ? only_tab : for_names;
}

int csv_layout_find(struct csv_layout *layout, const struct source_request *request, char *text,
                    char *end, struct error *err) {
    const char *const given[] = {request->keys->delimiter, NULL};
    struct search search = {layout, request, text, end,
                            strcasecmp(given[0], "auto") == 0 ? delimiters_to_try(request, text)
                                                              : given};
    *layout = (struct csv_layout){0};
    if (request->with_label) return use_unlabelled_columns(&search, err);
    if (request->keys->columns) return use_listed_columns(&search, err);
    if (request->usual) return find_header_or_assume(&search, err);
    if (!selection_needs_names(request)) return guess_from_looks(&search, err);
    TRY(source_keys_check_named(request->keys, err));
    return find_header(&search, &(size_t){0}, err);
}

void csv_layout_free(struct csv_layout *layout) {
    selection_free(&layout->selection);
    json_decref(layout->names.list);
    *layout = (struct csv_layout){0};
}
