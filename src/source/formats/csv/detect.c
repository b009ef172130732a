#include "source/formats/csv/detect.h"

#include <string.h>
#include <strings.h>

#include "source/formats/csv/guess_header.h"
#include "source/formats/csv/listed_columns.h"

enum { NAMES_SHOWN = 4 };

static int explain_no_header(const struct csv_search *search, struct error *err) {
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
    return csv_explain_first_line(search, problem, remedy, err);
}

/* "label: 0" may be meant as a place, and would then find a row of data that starts with 0. */
static int take_named_header(const struct csv_search *search, char *line, struct error *err) {
    struct csv_line_summary looks;
    TRY(csv_summarize_line(search, line, &looks, err));
    if (looks.words || looks.counting || search->request->settings->header == HEADER_TRUE)
        return csv_take_header(search, line, true, err);
    return error_set(
        err, -EINVAL,
        "this row of numbers has the names that the config gives, but keys take names, not places; "
        "name the columns in 'columns', or set header: true if this is the header");
}

/* The header is the first line that, under some delimiter, has every required name. Failing that,
 * the line that came closest explains what is missing. */
static int find_header(const struct csv_search *search, size_t *most_found, struct error *err) {
    size_t closest_line = *most_found = 0;
    char *line = search->text;
    for (size_t number = 0; number < TOP_LINES && line < search->end; number++) {
        for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
            csv_use_delimiter(search, *delimiter);
            json_t *names;
            struct error fault;
            size_t found = 0;
            int rc = csv_read_names(search, line, &names, &fault);
            if (!rc) rc = csv_match(search, names, &found, &fault);
            json_decref(names);
            search->layout->title_lines = number;
            if (!rc) return take_named_header(search, line, err);
            if (rc == -ENOMEM) return error_memory(err);
            if (found <= *most_found) continue;
            *most_found = found;
            closest_line = number;
            *err = fault;
        }
        line = line_next(line, search->end);
    }
    search->layout->title_lines = closest_line;
    return *most_found ? err->code : explain_no_header(search, err);
}

/* A first row with only some of the names could be a header or data. */
static int find_header_or_assume(const struct csv_search *search, struct error *err) {
    struct source_request request = *search->request;
    struct source_settings settings = *request.settings;
    if (settings.header != HEADER_FALSE) {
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
    settings.columns = request.usual->names;
    settings.header = settings.header == HEADER_TRUE ? HEADER_TRUE : HEADER_FALSE;
    request.settings = &settings;
    return csv_detect_layout(search->layout, &request, search->text, search->end, err);
}

static const char *const *delimiters_to_try(const struct source_request *request, char *text) {
    static const char *const usual[] = {"tab", "::", "comma", "semicolon", "pipe", "space", NULL};
    static const char *const only_tab[] = {"tab", NULL};
    if (request->defaults.literal_tabs && *line_find(text, '\t') == '\t') return only_tab;
    return request->defaults.delimiters ? request->defaults.delimiters : usual;
}

int csv_detect_layout(struct csv_layout *layout, const struct source_request *request, char *text,
                      char *end, struct error *err) {
    const char *const given[] = {request->settings->delimiter, NULL};
    struct csv_search search = {layout, request, text, end,
                                strcasecmp(given[0], "auto") == 0 ? delimiters_to_try(request, text)
                                                                  : given};
    *layout = (struct csv_layout){0};
    if (request->with_label) return csv_use_unlabelled_columns(&search, err);
    if (request->settings->columns) return csv_use_listed_columns(&search, err);
    if (request->usual) return find_header_or_assume(&search, err);
    if (!selection_needs_names(request)) return csv_guess_header(&search, err);
    TRY(source_settings_check_named(request->settings, err));
    return find_header(&search, &(size_t){0}, err);
}
