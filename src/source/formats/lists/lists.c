/* lists: the text format whose lines are a user and then all of that user's items, as in the files
 * of LightGCN. Its fields are "user" and the list "item". */
#include <strings.h>

#include "source/formats/fixed_fields.h"
#include "source/formats/lines.h"
#include "source/rows/add_row.h"

#define USUAL_SEPARATORS " \t,"

enum { USER, ITEM, FIELDS };
enum { MIN_RECOGNISED_LENGTHS = 3 };

static bool wants_lists_as_rows(const struct source_request *request) {
    for (size_t i = 0; i < request->column_count; i++)
        if (request->columns[i].lists == LISTS_AS_ROWS) return true;
    return false;
}

/* Counts the whole numbers on a line, and gives the first. 0 if the line has anything else. */
static size_t count_numbers(struct span line, int64_t *first) {
    size_t count = 0;
    while (line.size) {
        struct span token = span_take(&line, USUAL_SEPARATORS);
        int64_t number;
        if (!token.size) continue;
        if (!number_parse_int(token, &number)) return 0;
        if (count++ == 0) *first = number;
    }
    return count;
}

/* Lines of whole numbers, of several lengths, whose first numbers ascend. Without that last test, a
 * file of sessions with no user in front would pass too. A table with a short row has two lengths.
 */
static bool recognises_text(const struct reader *reader) {
    if (!wants_lists_as_rows(reader->request)) return false;
    struct span lines[TOP_LINES];
    size_t count = lines_top(reader, lines);
    size_t lengths[TOP_LINES];
    size_t distinct_lengths = 0;
    int64_t last_user = -1;
    for (size_t i = 0; i < count; i++) {
        int64_t user = 0;
        lengths[i] = count_numbers(lines[i], &user);
        if (!lengths[i] || user <= last_user) return false;
        last_user = user;
        size_t earlier = 0;
        while (lengths[earlier] != lengths[i]) earlier++;
        distinct_lengths += earlier == i;
    }
    return distinct_lengths >= MIN_RECOGNISED_LENGTHS;
}

static bool starts_with_header(const struct reader *reader) {
    struct span lines[TOP_LINES];
    int64_t user;
    if (lines_top(reader, lines) < 2 || count_numbers(lines[0], &user)) return false;
    struct span first_word = span_take(&lines[0], USUAL_SEPARATORS);
    return count_numbers(lines[1], &user) || span_spells(first_word, "user") ||
           span_spells(first_word, "user_id") || span_spells(first_word, "userId");
}

static int start(struct reader *reader, struct error *err) {
    TRY(fixed_fields_start(reader, (const char *const[]){"user", "item", NULL}, err));
    int64_t header = reader->request->settings->header;
    if (header == HEADER_TRUE) lines_drop_first(reader);
    if (header == HEADER_AUTO && starts_with_header(reader))
        report_warn_once(reader->request->report, "header of lists",
                         "%s:%zu: '%s' is read as a user and its items; set header: true to skip "
                         "it, or header: false if it is data",
                         reader->file->path, reader->line, excerpt(lines_first(reader)).text);
    return 0;
}

struct parsing {
    const struct reader *reader;
    bool chunk_is_ascii;
    const char *separators; /* NULL unless the setting 'delimiter' gives them */
    struct array cells;     /* struct cell: the line's user and items */
};

/* These would become parts of ids, or join several into one. */
static int refuse_other_punctuation(struct span line, struct error *err) {
    for (const char *mark = "\"[;|"; *mark; mark++)
        if (memchr(line.data, *mark, line.size))
            return error_set(err, -EINVAL,
                             "this line has '%c'; separate the ids with blanks or commas alone, or "
                             "set 'delimiter'",
                             *mark);
    return 0;
}

static int add_line(void *context, char *line, size_t size, struct source_block *block,
                    struct error *err) {
    struct parsing *parsing = context;
    struct cell words = {.type = CELL_TEXT,
                         .known_ascii = parsing->chunk_is_ascii,
                         .in_chunk = true,
                         .text = {line, size}};
    parsing->cells.size = 0;
    if (!parsing->separators) TRY(refuse_other_punctuation(words.text, err));
    const char *separators = parsing->separators ? parsing->separators : USUAL_SEPARATORS;
    TRY(cell_split(&words, separators, &parsing->cells, err));
    const struct cell *cells = parsing->cells.data;
    size_t count = parsing->cells.size / sizeof *cells;
    if (!count) return 0;
    const struct cell fields[FIELDS] = {
        [USER] = cells[0], [ITEM] = {.type = CELL_LIST, .list = {cells + 1, count - 1}}};
    return add_row(parsing->reader->state, parsing->reader->request, fields, block, err);
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    selection_start_block(reader->state, reader->request, block);
    struct parsing parsing = {.reader = reader, .chunk_is_ascii = lines_are_ascii(&chunk->bytes)};
    const char *delimiter = reader->request->settings->delimiter;
    if (strcasecmp(delimiter, "auto") != 0)
        parsing.separators =
            strcasecmp(delimiter, "space") == 0 ? " \t" : source_delimiter_text(delimiter);
    int rc = lines_parse(reader, chunk, add_line, &parsing, block, err);
    array_free(&parsing.cells);
    return rc;
}

const struct reader_format lists_format = {
    .name = "lists",
    .content_types = (const char *const[]){NULL},
    .recognises_text = recognises_text,
    .yields_to_settings = true,
    .start = start,
    .cut = lines_cut,
    .parse = parse,
    .finish = fixed_fields_finish,
};
