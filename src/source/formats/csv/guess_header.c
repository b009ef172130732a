#include "source/formats/csv/guess_header.h"

#include <math.h>
#include <string.h>

#include "base/number.h"

enum {
    MIN_COUNTING_FIELDS = 3, /* "0,1" is too likely to be data */
    MAGIC_BYTES = 8,         /* a NUL this near the start marks a binary file */
};

/* Whether a field is a value of a table, rather than a word that could name a column. */
static bool parse_feature(const struct csv_search *search, struct span text, bool decimal_comma,
                          float *value) {
    const struct source_request *request = search->request;
    struct cell cell = {.type = CELL_TEXT, .decimal_comma = decimal_comma, .text = text};
    *value = NAN;
    if (value_list_find(&request->rules->missing, &cell) != VALUE_ABSENT) return true;
    *value = 0;
    for (size_t i = 0; i < request->column_count; i++) {
        const struct value_list *labels = request->columns[i].labels;
        if (labels && value_list_find(labels, &cell) != VALUE_ABSENT) return true;
    }
    struct cell_spelling copy;
    char separator = source_thousands_separator(request->settings);
    if (separator && text.size <= sizeof copy.text) {
        memcpy(copy.text, text.data, text.size);
        cell.text =
            (struct span){copy.text, decimal_marks_ungroup(copy.text, text.size, separator)};
    }
    return cell_feature(&cell, value);
}

/* Whether the fields are 0, 1, 2 and so on. An empty field may come first, above the row index. */
static bool counts_from_zero(const json_t *fields) {
    int64_t expected = 0;
    for (size_t i = 0; i < json_array_size(fields); i++) {
        struct span text = names_at(fields, i);
        if (i == 0 && !text.size) continue;
        int64_t number;
        if (!number_parse_int(text, &number) || number != expected) return false;
        expected++;
    }
    return expected >= MIN_COUNTING_FIELDS;
}

int csv_summarise_record(const struct csv_search *search, char *start,
                         struct csv_record_summary *summary, struct error *err) {
    json_t *fields;
    TRY(csv_search_read_fields(search, start, &fields, err));
    *summary = (struct csv_record_summary){.start = start,
                                           .fields = json_array_size(fields),
                                           .counts_from_zero = counts_from_zero(fields)};
    float value;
    for (size_t i = 0; i < summary->fields; i++) {
        if (!parse_feature(search, names_at(fields, i), search->layout->dialect.decimal_comma,
                           &value))
            summary->words++;
        else if (!isnan(value))
            summary->numbers++;
    }
    if (summary->numbers)
        summary->word_then_numbers = !parse_feature(search, names_at(fields, 0), true, &value);
    json_decref(fields);
    return 0;
}

/* The records that start in the first TOP_LINES lines, without blank ones after the first. */
struct top_records {
    struct csv_record_summary summaries[TOP_LINES];
    size_t lines_before[TOP_LINES];
    size_t count;
};

static int summarise_top(const struct csv_search *search, struct top_records *top,
                         struct error *err) {
    top->count = 0;
    char *at = search->text;
    size_t line = 0;
    while (line < TOP_LINES && at < search->end) {
        struct csv_record record;
        char *next = csv_search_measure(search, at, &record);
        if (top->count == 0 || record.trimmed_count) {
            TRY(csv_summarise_record(search, at, &top->summaries[top->count], err));
            top->lines_before[top->count] = line;
            top->count++;
        }
        at = next;
        line += record.lines;
    }
    return 0;
}

/* How the top of the file looks under one delimiter. The table is made of the records that have the
 * most common number of fields. */
struct candidate {
    const char *delimiter;
    struct csv_record_summary first_record;
    struct csv_record_summary table_start; /* the first record of the table */
    size_t title_lines;                    /* before table_start */
    /* Higher is better: rows of numbers count first, and the table's length breaks ties. It is 0 if
     * the delimiter does not split the table's records at all. */
    size_t score;
};

/* A spreadsheet pads a title with empty fields, to the width of the table. */
static bool looks_like_padded_title(const struct csv_record_summary *record) {
    return record->fields > 2 && record->words == 1 && !record->numbers;
}

static bool looks_like_header(const struct csv_record_summary *record) {
    return record->words && !record->numbers;
}

static int try_delimiter(const struct csv_search *search, const char *delimiter,
                         struct candidate *candidate, struct error *err) {
    csv_search_use_delimiter(search, delimiter);
    struct top_records top;
    TRY(summarise_top(search, &top, err));
    *candidate = (struct candidate){.delimiter = delimiter,
                                    .first_record.start = search->text,
                                    .table_start.start = search->text};
    size_t longest_table = 0;
    for (size_t i = 0; i < top.count; i++) {
        const struct csv_record_summary *start = &top.summaries[i];
        if (looks_like_padded_title(start) && i + 1 < top.count) continue;
        size_t rows = 0;
        size_t numeric_rows = 0;
        for (size_t j = i; j < top.count; j++) {
            if (top.summaries[j].fields != start->fields) continue;
            rows++;
            if (!top.summaries[j].words) numeric_rows++;
        }
        if (rows <= longest_table) continue;
        longest_table = rows;
        candidate->first_record = top.summaries[0];
        candidate->table_start = *start;
        candidate->title_lines = top.lines_before[i];
        candidate->score = start->fields > 1 ? numeric_rows * (TOP_LINES + 1) + rows : 0;
    }
    return 0;
}

/* Puts the first of the delimiters with the highest score in use. */
static int choose_delimiter(const struct csv_search *search, struct candidate *best,
                            struct error *err) {
    TRY(try_delimiter(search, search->delimiters[0], best, err));
    for (const char *const *delimiter = search->delimiters + 1; *delimiter; delimiter++) {
        struct candidate candidate;
        TRY(try_delimiter(search, *delimiter, &candidate, err));
        if (candidate.score > best->score) *best = candidate;
    }
    csv_search_use_delimiter(search, best->delimiter);
    return 0;
}

/* A header in another encoding is not UTF-8 either, but it has a table below it and no NUL. */
static bool looks_binary(const struct csv_search *search, const struct candidate *best) {
    if (!best->first_record.words || text_valid(csv_search_first_line(search))) return false;
    return !best->score || memchr(search->text, 0, MAGIC_BYTES);
}

/* Takes the record at start as the header, and finds the columns by its names. */
static int use_header(const struct csv_search *search, char *start, struct error *err) {
    struct csv_layout *layout = search->layout;
    TRY(csv_search_take_header(search, start, WIDTH_FROM_HEADER, err));
    size_t found;
    return selection_match(&layout->selection, search->request, layout->header_names.list, &found,
                           err);
}

/* For header: auto. */
static int decide_on_header(const struct csv_search *search, const struct candidate *best,
                            struct error *err) {
    struct csv_layout *layout = search->layout;
    const struct csv_record_summary *first = &best->first_record;
    if (first->counts_from_zero)
        return csv_search_explain_first_line(
            search, "the first row could be data, or the default names of pandas",
            "set header: true or header: false", err);
    if (looks_like_header(&best->table_start)) {
        layout->header_guessed = true;
        layout->title_lines = best->title_lines;
        return use_header(search, best->table_start.start, err);
    }
    bool first_is_odd = best->title_lines ? first->words > 0 : first->word_then_numbers;
    if (best->score && first_is_odd)
        return csv_search_explain_first_line(
            search, "the first row is neither like the other rows nor plainly a header",
            "set skip_rows if it is a title, or header: true if it names the columns", err);
    layout->header_guessed = looks_like_header(first);
    return layout->header_guessed ? use_header(search, first->start, err) : 0;
}

int csv_guess_header(const struct csv_search *search, struct error *err) {
    struct candidate best;
    TRY(choose_delimiter(search, &best, err));
    search->layout->field_count = best.table_start.fields;
    if (looks_binary(search, &best))
        return csv_search_explain_first_line(search, "this is no format that feederd reads", "",
                                             err);
    switch (search->request->settings->header) {
    case HEADER_AUTO: return decide_on_header(search, &best, err);
    case HEADER_TRUE: return use_header(search, best.first_record.start, err);
    default: return 0;
    }
}
