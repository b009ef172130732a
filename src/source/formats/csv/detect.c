#include "source/formats/csv/detect.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "source/formats/csv/guess_header.h"
#include "source/formats/csv/listed_columns.h"

enum { NAMES_SHOWN = 4, MAX_HEADER_BYTES = 32 << 20, MAX_GUESSED_FIELDS = 1024 };

static int explain_no_header(const struct csv_search *search, struct error *err) {
    const struct source_request *request = search->request;
    const struct source_column *columns = request->columns;
    char problem[300] = "found no header with the expected column names";
    for (size_t i = 0; i < MIN(request->column_count, NAMES_SHOWN); i++)
        if (columns[i].name)
            text_append(problem, sizeof problem, " (%s: %s)", columns[i].key, columns[i].name);
    if (request->features && request->features->listed)
        text_append(problem, sizeof problem, " (features: %s)",
                    options_show(request->features->listed).text);

    char remedy[400] = "";
    text_append(remedy, sizeof remedy,
                "if the file has none, list its columns, as in 'columns: %s'; if it has other "
                "names, give them in the keys",
                request->example);
    for (size_t i = 0; i < request->column_count; i++) {
        bool repeats_key = i > 0 && strcmp(columns[i].key, columns[i - 1].key) == 0;
        if (!repeats_key)
            text_append(remedy, sizeof remedy, "%s '%s'", i ? "," : "", columns[i].key);
    }
    return csv_search_explain_first_line(search, problem, remedy, err);
}

/* Takes a line that has all the required names, unless it looks like data. A user who writes
 * "label: 0" may mean the first column, and that name would match a row that starts with 0. */
static int take_named_header(const struct csv_search *search, char *line, struct error *err) {
    struct csv_record_summary summary;
    TRY(csv_summarise_record(search, line, &summary, err));
    if (summary.words || summary.counts_from_zero ||
        search->request->settings->header == HEADER_TRUE)
        return csv_search_take_header(search, line, WIDTH_FROM_HEADER, err);
    return error_set(
        err, -EINVAL,
        "this row of numbers has the names that the config gives, but keys take names, not places; "
        "name the columns in 'columns', or set header: true if this is the header");
}

/* Succeeds if the line, split by the current delimiter, has all the required names. */
static int match_line(const struct csv_search *search, char *line, size_t *found,
                      struct error *err) {
    *found = 0;
    json_t *names;
    TRY(csv_search_read_fields(search, line, &names, err));
    int rc = selection_match(&search->layout->selection, search->request, names, found, err);
    json_decref(names);
    return rc;
}

/* The header is the first line that has every required name under some delimiter. If there is none,
 * the error is about the line that came closest, and *most_found is how many names that has. */
static int find_named_header(const struct csv_search *search, size_t *most_found,
                             struct error *err) {
    *most_found = 0;
    size_t closest_line = 0;
    char *line = search->text;
    for (size_t number = 0; number < TOP_LINES && line < search->end; number++) {
        search->layout->title_lines = number;
        for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
            csv_search_use_delimiter(search, *delimiter);
            size_t found;
            struct error mismatch;
            int rc = match_line(search, line, &found, &mismatch);
            if (rc == 0 && found) return take_named_header(search, line, err);
            if (rc == -ENOMEM) return error_memory(err);
            if (found > *most_found) {
                *most_found = found;
                closest_line = number;
                *err = mismatch;
            }
        }
        line = line_next(line, search->end);
    }
    search->layout->title_lines = closest_line;
    return *most_found ? err->code : explain_no_header(search, err);
}

/* For source_find_columns, whose columns are all optional. A file without a header has none. */
static int find_header_with_any_name(const struct csv_search *search, struct error *err) {
    size_t found = 0;
    if (search->request->settings->header == HEADER_FALSE) return 0;
    int rc = find_named_header(search, &found, err);
    return rc == -EINVAL && !found ? 0 : rc;
}

/* Starts again, as if the setting 'columns' listed the request's usual order. */
static int assume_usual_columns(const struct csv_search *search, struct error *err) {
    const struct source_usual_columns *usual = search->request->usual;
    if (usual->reordered)
        return error_set(err, -EINVAL,
                         "it has no header, and that of %s is not %s; give every file a header, or "
                         "list the order in 'columns'",
                         usual->reordered, search->request->example);
    struct source_settings settings = *search->request->settings;
    settings.columns = usual->names;
    if (settings.header == HEADER_AUTO) settings.header = HEADER_FALSE;
    struct source_request request = *search->request;
    request.settings = &settings;
    return csv_detect_layout(search->layout, &request, search->text, search->end, err);
}

static int find_header_or_assume_usual(const struct csv_search *search, struct error *err) {
    if (search->request->settings->header == HEADER_FALSE) return assume_usual_columns(search, err);
    size_t found;
    int rc = find_named_header(search, &found, err);
    bool has_no_header = rc == -EINVAL || rc == -ENOENT;
    if (!has_no_header) return rc;
    /* A first line with several of the names could be a faulty header as well as data. */
    if (found >= 2 && search->layout->title_lines == 0) {
        text_append(err->message, sizeof err->message,
                    ", or if this line is data, set header: false");
        return rc;
    }
    csv_layout_free(search->layout);
    return assume_usual_columns(search, err);
}

/* A space would make a header of any sentence that has a column's name in it. */
static const char *const document_delimiters[] = {"tab", "comma", "semicolon", "pipe", NULL};

/* The delimiters to try when the settings give none. */
static const char *const *default_delimiters(const struct source_request *request, char *text) {
    const struct text_defaults *defaults = &request->defaults;
    static const char *const usual[] = {"tab", "::", "comma", "semicolon", "pipe", "space", NULL};
    static const char *const only_tab[] = {"tab", NULL};
    if (defaults->literal_tabs && *line_find(text, '\t') == '\t') return only_tab;
    if (defaults->delimiters) return defaults->delimiters;
    return request->documents ? document_delimiters : usual;
}

/* The search would take such a line apart under each delimiter, which is slow. A table's row of
 * numbers may be longer. */
static int check_header_size(const struct csv_search *search, struct error *err) {
    const struct source_request *request = search->request;
    struct span line = csv_search_first_line(search);
    bool may_be_row = request->settings->header == HEADER_FALSE ||
                      (!selection_needs_names(request) && !isalpha((unsigned char)*line.data) &&
                       isascii(*line.data) && *line.data != '"');
    if (line.size <= MAX_HEADER_BYTES || may_be_row) return 0;
    return error_set(
        err, -E2BIG,
        "this line is longer than 32 MiB, the limit for a header; check the file's line "
        "ends, or set header: false if it is a row");
}

int csv_detect_layout(struct csv_layout *layout, const struct source_request *request, char *text,
                      char *end, struct error *err) {
    assert(text <= end && *end == '\n');
    *layout = (struct csv_layout){0};
    const char *const configured[] = {request->settings->delimiter, NULL};
    struct csv_search search = {
        .layout = layout, .request = request, .text = text, .end = end, .delimiters = configured};
    if (strcasecmp(request->settings->delimiter, "auto") == 0)
        search.delimiters = default_delimiters(request, text);

    TRY(check_header_size(&search, err));
    if (request->with_label) return csv_use_unlabelled_columns(&search, err);
    if (request->settings->columns) return csv_use_listed_columns(&search, err);
    if (request->found_columns) return find_header_with_any_name(&search, err);
    if (request->usual) return find_header_or_assume_usual(&search, err);
    size_t found;
    int rc = selection_match(&layout->selection, request, NULL, &found, err);
    bool needs_names = rc == -ENOENT; /* some column is not found by position or in a partition */
    if (!needs_names) return rc < 0 ? rc : csv_guess_header(&search, err);
    TRY(source_settings_check_named(request->settings, err));
    return find_named_header(&search, &found, err);
}

static bool names_a_column(const struct csv_search *search, const struct csv_record *header) {
    const struct source_request *request = search->request;
    for (size_t field = 0; field < MIN(header->count, header->capacity); field++) {
        struct span name = {header->fields[field].text, header->fields[field].size};
        /* A lone "Text" is rather a heading. */
        if (header->count == 1 && isupper((unsigned char)*name.data)) return false;
        for (size_t i = 0; i < request->column_count; i++)
            if (column_goes_by(&request->columns[i], name)) return true;
    }
    return false;
}

/* Most of the top rows must have as many fields as the header. Prose has one field on many lines,
 * so under a header of one, all of them must. */
static bool is_header_of_rows(const struct csv_search *search) {
    struct csv_field fields[MAX_GUESSED_FIELDS];
    struct csv_record header = {.fields = fields, .capacity = COUNT_OF(fields)};
    char *at = csv_split(&search->layout->dialect, search->text, search->end, &header);
    if (header.quote_error || !names_a_column(search, &header)) return false;
    if (header.count == 1 && search->layout->dialect.delimiter[0] != ',') return false;
    size_t fitting = 0;
    size_t others = 0;
    for (size_t i = 0; i < TOP_LINES && at < search->end; i++) {
        struct csv_record record;
        at = csv_search_measure(search, at, &record);
        bool may_be_cut = at == search->end && record.quote_error == CSV_UNCLOSED_QUOTE;
        if (!record.trimmed_count || may_be_cut) continue;
        bool fits = record.count == header.count && !record.quote_error;
        fitting += fits;
        others += !fits;
    }
    return !others || (header.count > 1 && fitting > others);
}

bool csv_starts_with_header(const struct source_request *request, char *text, char *end) {
    struct csv_layout layout = {0};
    struct csv_search search = {.layout = &layout, .request = request};
    search.text = text;
    search.end = end;
    for (const char *const *delimiter = document_delimiters; *delimiter; delimiter++) {
        csv_search_use_delimiter(&search, *delimiter);
        if (text < end && is_header_of_rows(&search)) return true;
    }
    return false;
}
