#include "source/formats/csv/guess_header.h"

#include <math.h>
#include <string.h>

#include "base/number.h"

int csv_summarize_line(const struct csv_search *search, char *line, struct csv_line_summary *looks,
                       struct error *err) {
    json_t *names;
    int rc = csv_read_names(search, line, &names, err);
    *looks = (struct csv_line_summary){line, json_array_size(names), .counting = true};
    for (size_t i = 0; i < looks->fields; i++) {
        struct cell cell = {CELL_TEXT, .decimal_comma = search->layout->dialect.decimal_comma,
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

/* The top of the file by one delimiter. */
struct survey {
    struct csv_line_summary first,
        first_usual;    /* the first record, and the first of the most common width */
    size_t title_lines; /* before the latter */
    size_t score;       /* mostly for rows of numbers, and then for an even width */
};

static int survey(const struct csv_search *search, struct survey *out, struct error *err) {
    struct csv_line_summary rows[TOP_LINES];
    size_t count = 0, lines[TOP_LINES], most = 0;
    struct csv_record record = {0};
    for (size_t line = 0, at = 0; line < TOP_LINES && search->text + at < search->end;
         line += record.lines) {
        lines[count] = line;
        TRY(csv_summarize_line(search, search->text + at, &rows[count], err));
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

static bool looks_like_header(const struct csv_line_summary *looks) {
    return looks->words && !looks->numbers;
}

int csv_guess_header(const struct csv_search *search, struct error *err) {
    struct csv_layout *layout = search->layout;
    int64_t header = search->request->settings->header;
    const char *best_delimiter = search->delimiters[0];
    struct survey best = {.first.line = search->text}, own;
    for (const char *const *delimiter = search->delimiters; *delimiter; delimiter++) {
        csv_use_delimiter(search, *delimiter);
        TRY(survey(search, &own, err));
        if (delimiter == search->delimiters || own.score > best.score)
            best = own, best_delimiter = *delimiter;
    }
    csv_use_delimiter(search, best_delimiter);
    layout->field_count = best.first_usual.fields;
    if (best.first.words && !text_valid(csv_line_at(search, search->text)) &&
        (!best.score || memchr(search->text, 0, 8)))
        return csv_explain_first_line(search, "this is no format that feederd reads", "", err);
    if (header == HEADER_AUTO && best.first.counting)
        return csv_explain_first_line(search,
                                      "the first row could be data, or the default names of pandas",
                                      "set header: true or header: false", err);
    if (header == HEADER_AUTO && looks_like_header(&best.first_usual)) {
        layout->title_lines = best.title_lines;
        best.first = best.first_usual;
    } else if (header == HEADER_AUTO && best.score &&
               (best.title_lines ? best.first.words > 0 : best.first.unlabelled)) {
        return csv_explain_first_line(
            search, "the first row is neither like the other rows nor plainly a header",
            "set skip_rows if it is a title, or header: true if it names the columns", err);
    }
    layout->header_guessed = header == HEADER_AUTO && looks_like_header(&best.first);
    if (header != HEADER_TRUE && !layout->header_guessed) return 0;
    size_t found;
    TRY(csv_take_header(search, best.first.line, true, err));
    return csv_match(search, layout->names.list, &found, err);
}
