#include "source/formats/csv/listed_columns.h"

#include <string.h>

/* The first delimiter under which the most records have the listed number of fields. */
static int find_delimiter(const struct csv_search *search, struct error *err) {
    const char *best = NULL;
    size_t most_fitting = 0;
    for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
        csv_use_delimiter(search, *delimiter);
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
        csv_use_delimiter(search, best);
        return 0;
    }
    char problem[128];
    snprintf(problem, sizeof problem,
             "'columns' lists %zu names, and no usual delimiter gives that many well-formed fields",
             search->layout->field_count);
    return csv_explain_first_line(search, problem,
                                  "list every column, or set 'delimiter' or 'escape'", err);
}

/* With listed columns only the first row can be a header, so that no data is taken for a title.
 * One that spells the listed names says where they are; one with other known names must agree. */
static int check_first_row(const struct csv_search *search, json_t *row, struct error *err) {
    const struct selection *listed = &search->layout->selection;
    size_t found = 0, count = search->request->column_count + listed->feature_count;
    if (names_within(listed->names, row)) {
        TRY(csv_match(search, row, &found, err));
        return csv_take_header(search, search->text, true, err);
    }
    struct selection own = {0};
    int rc = selection_match(&own, search->request, row, &found, err) == -ENOMEM ? -ENOMEM : 0;
    bool agrees = true, is_header = found >= MIN(2, count);
    for (size_t i = 0; !rc && i < count; i++)
        agrees &= own.places[i] == COLUMN_ABSENT || own.places[i] == listed->places[i];
    selection_free(&own);
    if (rc < 0 || !is_header) return rc;
    if (agrees) return csv_take_header(search, search->text, false, err);
    return csv_explain_first_line(
        search, "the header and the key 'columns' disagree about the order of the columns",
        "remove 'columns', or set header: true to overrule the header", err);
}

int csv_use_listed_columns(const struct csv_search *search, struct error *err) {
    struct csv_layout *layout = search->layout;
    int64_t header = search->request->settings->header;
    TRY(selection_from_key(&layout->selection, search->request, err));
    layout->field_count = json_array_size(layout->selection.names);
    csv_names_set(&layout->names, layout->selection.names);
    TRY(find_delimiter(search, err));
    if (header != HEADER_AUTO)
        return header == HEADER_TRUE ? csv_take_header(search, search->text, false, err) : 0;
    json_t *row;
    int rc = csv_read_names(search, search->text, &row, err);
    if (!rc) rc = check_first_row(search, row, err);
    json_decref(row);
    return rc;
}

/* The number of fields that all the top records have, or 0, and whether any fills its last. */
static size_t even_width(const struct csv_search *search, bool *filled) {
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
static int find_label(const struct csv_search *search, bool *kept, struct error *err) {
    const json_t *all = search->request->with_label, *rest = search->request->settings->columns;
    size_t count = json_array_size(all), width = 0;
    bool filled = false;
    for (const char *const *name = search->delimiters; *name && width < MAX(count - 1, 2); name++) {
        csv_use_delimiter(search, *name);
        width = search->layout->dialect.blanks && count == 2 ? 0 : even_width(search, &filled);
        if (width > count) width = 0;
    }
    if (!(*kept = width == count) || (filled && count > 2)) return 0;
    json_t *row;
    int rc = csv_read_names(search, search->text, &row, err);
    bool named = !rc && names_within(rest, row);
    json_decref(row);
    bool label_is_last =
        json_equal(json_array_get(all, count - 2), json_array_get(rest, count - 2));
    if (rc < 0 || named || (label_is_last && count > 2)) return rc;
    return csv_explain_first_line(
        search,
        "the rows have one field more than 'columns' without the label, and "
        "there is no telling whether it is the label",
        "remove that field, or give the file a header", err);
}

int csv_use_unlabelled_columns(const struct csv_search *search, struct error *err) {
    bool kept;
    TRY(find_label(search, &kept, err));
    struct source_settings settings = *search->request->settings;
    struct source_request request = *search->request;
    struct csv_search own = *search;
    if (kept) settings.columns = request.with_label;
    request.settings = &settings, own.request = &request;
    return csv_use_listed_columns(&own, err);
}
