#include "source/formats/csv/listed_columns.h"

#include <assert.h>
#include <string.h>

/* How many of the top records have the listed number of fields, under the current delimiter. */
static size_t count_fitting_records(const struct csv_search *search) {
    size_t fitting = 0;
    char *at = search->text;
    for (size_t i = 0; i < TOP_LINES && at < search->end; i++) {
        struct csv_record record;
        at = csv_search_measure(search, at, &record);
        if (record.trimmed_count && !record.quote_error && csv_layout_fits(search->layout, &record))
            fitting++;
    }
    return fitting;
}

/* Chooses the first of the delimiters under which the most records fit. A sole candidate is chosen
 * even if none fit, and then each row gets an error of its own. */
static int choose_delimiter(const struct csv_search *search, struct error *err) {
    bool sole_candidate = !search->delimiters[1];
    const char *best = sole_candidate ? search->delimiters[0] : NULL;
    size_t most_fitting = 0;
    for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
        csv_search_use_delimiter(search, *delimiter);
        size_t fitting = count_fitting_records(search);
        if (fitting > most_fitting) {
            most_fitting = fitting;
            best = *delimiter;
        }
    }
    if (best) {
        search->layout->no_row_fits = !most_fitting;
        csv_search_use_delimiter(search, best);
        return 0;
    }
    char problem[128];
    snprintf(problem, sizeof problem,
             "'columns' lists %zu names, and no usual delimiter gives that many well-formed fields",
             search->layout->field_count);
    return csv_search_explain_first_line(search, problem,
                                         "list every column, or set 'delimiter' or 'escape'", err);
}

/* Decides whether the first record, whose fields are given, is a header. If it has all the listed
 * names, its order overrules that of the list. If it has only some names that the request knows,
 * they must be where the list has them. */
static int detect_header(const struct csv_search *search, json_t *fields, struct error *err) {
    struct selection *listed = &search->layout->selection;
    size_t found = 0;
    if (names_within(listed->names, fields)) {
        TRY(selection_match(listed, search->request, fields, &found, err));
        return csv_search_take_header(search, search->text, WIDTH_FROM_HEADER, err);
    }

    struct selection by_header = {0};
    if (selection_match(&by_header, search->request, fields, &found, err) == -ENOMEM) {
        selection_free(&by_header);
        return -ENOMEM;
    }
    /* This takes in the features too, since their fields follow those of the columns. */
    size_t wanted = search->request->column_count + listed->feature_count;
    bool agrees = true;
    for (size_t i = 0; i < wanted; i++) {
        size_t field = by_header.column_fields[i];
        if (field != COLUMN_ABSENT && field != listed->column_fields[i]) agrees = false;
    }
    selection_free(&by_header);

    bool is_header = found >= MIN(2, wanted); /* one name alone may be a value by chance */
    if (!is_header) return 0;
    if (agrees) return csv_search_take_header(search, search->text, WIDTH_ALREADY_SET, err);
    return csv_search_explain_first_line(
        search, "the header and the key 'columns' disagree about the order of the columns",
        "remove 'columns', or set header: true to overrule the header", err);
}

int csv_use_listed_columns(const struct csv_search *search, struct error *err) {
    const struct source_settings *settings = search->request->settings;
    assert(settings->columns);
    struct csv_layout *layout = search->layout;
    TRY(selection_match_listed(&layout->selection, search->request, err));
    layout->field_count = json_array_size(layout->selection.names);
    header_names_set(&layout->header_names, layout->selection.names);
    TRY(choose_delimiter(search, err));

    if (settings->header == HEADER_FALSE) return 0;
    if (settings->header == HEADER_TRUE)
        return csv_search_take_header(search, search->text, WIDTH_ALREADY_SET, err);
    json_t *fields;
    TRY(csv_search_read_fields(search, search->text, &fields, err));
    int rc = detect_header(search, fields, err);
    json_decref(fields);
    return rc;
}

/* The number of fields in the top records, leaving blank ones aside. */
struct common_width {
    size_t fields;        /* 0 if the records differ */
    bool last_field_used; /* some record has a value in its last field */
};

static struct common_width measure_common_width(const struct csv_search *search) {
    struct common_width width = {0};
    char *at = search->text;
    for (size_t i = 0; i < TOP_LINES && at < search->end; i++) {
        struct csv_record record;
        at = csv_search_measure(search, at, &record);
        if (!record.trimmed_count) continue;
        if (width.fields && record.count != width.fields) return (struct common_width){0};
        width.fields = record.count;
        if (record.trimmed_count == record.count) width.last_field_used = true;
    }
    return width;
}

/* Finds the first delimiter that splits all the top records into labelled_count fields, or
 * as few as unlabelled_count, and leaves it in use. A single field shows nothing, since any
 * delimiter may give that. */
static struct common_width find_plausible_width(const struct csv_search *search,
                                                size_t labelled_count, size_t unlabelled_count) {
    struct common_width width = {0};
    for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
        csv_search_use_delimiter(search, *delimiter);
        /* One column of text with a space in it would pass for two columns. */
        bool unreliable = search->layout->dialect.splits_on_blanks && unlabelled_count == 1;
        width = measure_common_width(search);
        if (unreliable || width.fields > labelled_count) width = (struct common_width){0};
        if (width.fields >= MAX(unlabelled_count, 2)) break;
    }
    return width;
}

/* Finds out whether the rows still have their label, which moves every later column by one. */
static int detect_label(const struct csv_search *search, bool *has_label, struct error *err) {
    const json_t *with_label = search->request->with_label;
    const json_t *without_label = search->request->settings->columns;
    size_t count = json_array_size(with_label);
    size_t others = json_array_size(without_label);
    assert(count > others);
    struct common_width width = find_plausible_width(search, count, others);
    *has_label = width.fields == count;
    if (!*has_label) return 0;

    /* The extra field may be no label. It could come from a delimiter at the end of every line, or,
     * if there is only one other column, from a delimiter inside that column's text. */
    bool has_several_others = others > 1;
    if (has_several_others && width.last_field_used) return 0;
    json_t *fields;
    TRY(csv_search_read_fields(search, search->text, &fields, err));
    bool has_header = names_within(without_label, fields);
    json_decref(fields);
    if (has_header) return 0;
    /* A label that comes last moves no other column, so a wrong guess does no harm. */
    bool label_is_last = json_equal(json_array_get(with_label, others - 1),
                                    json_array_get(without_label, others - 1));
    if (has_several_others && label_is_last) return 0;
    if (count > others + 1)
        return csv_search_explain_first_line(
            search,
            "the rows have more fields than 'columns' without the labels, and there is no telling "
            "whether those are the labels",
            "remove them, or give the file a header", err);
    return csv_search_explain_first_line(
        search,
        "the rows have one field more than 'columns' without the label, and "
        "there is no telling whether it is the label",
        "remove that field, or give the file a header", err);
}

int csv_use_unlabelled_columns(const struct csv_search *search, struct error *err) {
    assert(search->request->with_label);
    bool has_label;
    TRY(detect_label(search, &has_label, err));
    if (!has_label) return csv_use_listed_columns(search, err);

    struct source_settings settings = *search->request->settings;
    settings.columns = search->request->with_label;
    struct source_request request = *search->request;
    request.settings = &settings;
    struct csv_search labelled = *search;
    labelled.request = &request;
    return csv_use_listed_columns(&labelled, err);
}
