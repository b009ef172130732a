/* lists: the text format whose lines are a user and then all of that user's items, as in the files
 * of LightGCN. Its fields are "user" and the list "item". */
#include "source/formats/fixed_fields.h"
#include "source/formats/lines.h"
#include "source/rows/add_row.h"

#define SEPARATORS " \t,"

enum { USER, ITEM, FIELDS };
enum { MIN_RECOGNISED_LINES = 3 };

static bool wants_lists_as_rows(const struct source_request *request) {
    for (size_t i = 0; i < request->column_count; i++)
        if (request->columns[i].lists == LISTS_AS_ROWS) return true;
    return false;
}

/* Counts the whole numbers on a line, and gives the first. 0 if the line has anything else. */
static size_t count_numbers(struct span line, int64_t *first) {
    size_t count = 0;
    while (line.size) {
        struct span token = span_take(&line, " \t");
        int64_t number;
        if (!token.size) continue;
        if (!number_parse_int(token, &number)) return 0;
        if (count++ == 0) *first = number;
    }
    return count;
}

/* Lines of whole numbers, not all of one length, whose first numbers ascend. Without that last
 * test, a file of sessions with no user in front would pass too. */
static bool recognises_text(const struct reader *reader) {
    struct span lines[TOP_LINES];
    size_t count = lines_top(reader, lines);
    if (!wants_lists_as_rows(reader->request) || count < MIN_RECOGNISED_LINES) return false;
    int64_t last_user = -1;
    size_t last_length = 0;
    bool lengths_differ = false;
    for (size_t i = 0; i < count; i++) {
        int64_t user = 0;
        size_t length = count_numbers(lines[i], &user);
        if (!length || user <= last_user) return false;
        lengths_differ |= i > 0 && length != last_length;
        last_user = user;
        last_length = length;
    }
    return lengths_differ;
}

static int start(struct reader *reader, struct error *err) {
    TRY(fixed_fields_start(reader, (const char *const[]){"user", "item", NULL}, err));
    struct span lines[TOP_LINES];
    int64_t user;
    if (lines_top(reader, lines) > 1 && reader->request->settings->header == HEADER_AUTO &&
        !count_numbers(lines[0], &user) && count_numbers(lines[1], &user))
        report_warn_once(reader->request->report, "header of lists",
                         "%s:%zu: '%s' is read as a user and its items; set skip_rows if it is a "
                         "header, and otherwise header: false",
                         reader->file->path, reader->line, excerpt(lines[0]).text);
    return 0;
}

struct parsing {
    const struct reader *reader;
    bool chunk_is_ascii;
    struct array cells; /* struct cell: the line's user and items */
};

static int add_line(void *context, char *line, size_t size, struct source_block *block,
                    struct error *err) {
    struct parsing *parsing = context;
    struct cell words = {.type = CELL_TEXT,
                         .known_ascii = parsing->chunk_is_ascii,
                         .in_chunk = true,
                         .text = {line, size}};
    parsing->cells.size = 0;
    TRY(cell_split(&words, SEPARATORS, &parsing->cells, err));
    const struct cell *cells = parsing->cells.data;
    size_t count = parsing->cells.size / sizeof *cells;
    if (!count) return 0;
    if (count == 1 && (memchr(line, ';', size) || memchr(line, '|', size)))
        return error_set(
            err, -EINVAL,
            "'%s' would be a user without items; separate the ids with blanks or commas",
            excerpt(words.text).text);
    const struct cell fields[FIELDS] = {
        [USER] = cells[0], [ITEM] = {.type = CELL_LIST, .list = {cells + 1, count - 1}}};
    return add_row(parsing->reader->state, parsing->reader->request, fields, block, err);
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    selection_start_block(reader->state, reader->request, block);
    struct parsing parsing = {.reader = reader, .chunk_is_ascii = lines_are_ascii(&chunk->bytes)};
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
