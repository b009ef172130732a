/* text: the format of plain text, whose one field is "text". A row is the whole file, a line or a
 * paragraph, as the request's documents say. */
#include <stdlib.h>
#include <utf8proc.h>

#include "source/formats/fixed_fields.h"
#include "source/formats/lines.h"
#include "source/rows/add_row.h"
#include "source/rows/bad_value.h"

/* The reader's state. */
struct plain_text {
    struct selection selection;
    enum document_unit unit;
    bool owes_empty_row; /* the file is empty; only the thread that cuts uses this */
};

static const char *const unit_names[] = {"file", "line", "paragraph"};

static int start(struct reader *reader, struct error *err) {
    TRY(reader_require_documents(reader, err));
    struct plain_text *text = calloc(1, sizeof *text);
    if (!text) return error_memory(err);
    reader->state = text;
    int64_t unit = reader->request->documents->unit;
    text->unit = unit == OPTION_UNSET ? DOCUMENT_FILE : (enum document_unit)unit;
    if (!reader->pending.size && !reader->ended) TRY(reader_read_more(reader, NULL, err));
    text->owes_empty_row = !reader->pending.size;
    TRY(fixed_fields_select(&text->selection, reader, (const char *const[]){"text", NULL}, err));
    text_append(reader->description, sizeof reader->description, ", each %s as a document%s",
                unit_names[text->unit],
                unit == OPTION_UNSET ? " (the key 'document' changes that)" : "");
    return 0;
}

static bool is_white_space(int32_t character) {
    enum { NEXT_LINE = 0x85 };
    if ((character >= '\t' && character <= '\r') || character == NEXT_LINE) return true;
    utf8proc_category_t category = utf8proc_category(character);
    return category == UTF8PROC_CATEGORY_ZS || category == UTF8PROC_CATEGORY_ZL ||
           category == UTF8PROC_CATEGORY_ZP;
}

static bool is_blank_line(struct span line) {
    while (line.size) {
        int32_t character;
        ptrdiff_t size =
            utf8proc_iterate((const uint8_t *)line.data, (ptrdiff_t)line.size, &character);
        if (size <= 0 || !is_white_space(character)) return false;
        line = (struct span){line.data + size, line.size - (size_t)size};
    }
    return true;
}

/* The line at start, without its end and any byte order mark. */
static struct span line_at(char *start) {
    start += lines_byte_order_mark_size(start);
    return (struct span){start, line_size(start)};
}

/* A lines_boundary_fn. */
static char *last_document_end(const struct reader *reader, char *start, char *end) {
    const struct plain_text *text = reader->state;
    if (text->unit == DOCUMENT_FILE) return start;
    char *boundary = line_last_boundary(start, end);
    while (text->unit == DOCUMENT_PARAGRAPH && boundary > start) {
        bool is_crlf = boundary - start >= 2 && boundary[-2] == '\r' && boundary[-1] == '\n';
        char *line = line_start(start, boundary - 1 - is_crlf);
        if (is_blank_line(line_at(line))) break;
        boundary = line;
    }
    return boundary;
}

static int cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    static const char *const remedies[] = {
        [DOCUMENT_FILE] = "set document: line or paragraph, or split the file",
        [DOCUMENT_LINE] = "check the file's line ends",
        [DOCUMENT_PARAGRAPH] = "set document: line, or put blank lines between the documents",
    };
    struct plain_text *text = reader->state;
    if (text->owes_empty_row) {
        text->owes_empty_row = false;
        TRY(array_resize(&chunk->bytes, 0, err));
        return 1;
    }
    int rc = lines_cut_records(reader, last_document_end, chunk, err);
    if (rc != -E2BIG) return rc;
    return error_set(err, -E2BIG, "this %s is longer than 64 MiB, the limit for a document; %s",
                     unit_names[text->unit], remedies[text->unit]);
}

struct parsing {
    const struct reader *reader;
    struct source_block *block;
    bool chunk_is_ascii;
};

/* If a line of the document is not valid text, makes err about it. Returns how many come first. */
static size_t blame_line(struct span document, struct error *err) {
    const char *end = document.data + document.size;
    char *at = (char *)document.data;
    for (size_t number = 0; at < end; number++) {
        struct cell line = {.type = CELL_TEXT, .text = {at, line_size(at)}};
        if (!text_valid(line.text)) {
            bad_value_in_column(&(struct source_column){.key = "text"}, &line, err);
            return number;
        }
        at = line_next(at, end);
    }
    return 0;
}

/* Adds the document that starts on block->lines. A line end must follow it. */
static int add_document(const struct parsing *parsing, struct span document, struct error *err) {
    const struct reader *reader = parsing->reader;
    const struct plain_text *text = reader->state;
    struct source_block *block = parsing->block;
    struct cell cell = {.type = CELL_TEXT,
                        .known_ascii = parsing->chunk_is_ascii,
                        .in_chunk = true,
                        .text = document};
    int rc = add_row(&text->selection, reader->request, &cell, block, err);
    if (rc != -EINVAL) return rc;
    size_t good_lines = blame_line(document, err);
    block->lines += good_lines;
    TRY(reader_bad_row(reader, block, err));
    block->lines -= good_lines;
    return 0;
}

/* Turns CRLF into LF, in place, and returns the new size. */
static size_t drop_returns(char *text, size_t size) {
    char *out = memchr(text, '\r', size);
    if (!out) return size;
    const char *end = text + size;
    for (const char *at = out; at < end; at++) {
        bool starts_crlf = at[0] == '\r' && at + 1 < end && at[1] == '\n';
        if (!starts_crlf) *out++ = *at;
    }
    *out = '\n';
    return (size_t)(out - text);
}

/* Joins the lines from *at up to a blank one with LF, in place, and moves *at past them. It takes
 * at most most_lines, and returns how many it took. */
static size_t join_lines(char **at, const char *end, size_t most_lines, struct span *joined) {
    char *start = *at;
    char *out = start;
    size_t count = 0;
    for (; count < most_lines && *at < end; count++) {
        struct span line = line_at(*at);
        if (is_blank_line(line)) break;
        *at = line_skip_end((char *)line.data + line.size, end);
        if (out != line.data) memmove(out, line.data, line.size);
        out += line.size;
        *out++ = '\n';
    }
    *joined = (struct span){start, count ? (size_t)(out - start) - 1 : 0};
    return count;
}

static int parse_lines(const struct parsing *parsing, struct chunk *chunk, size_t most_lines,
                       struct error *err) {
    char *at = chunk->bytes.data;
    const char *end = at + chunk->bytes.size;
    while (at < end) {
        struct span document;
        size_t lines = join_lines(&at, end, most_lines, &document);
        if (lines)
            TRY(add_document(parsing, document, err));
        else
            at = line_next(at, end);
        parsing->block->lines += MAX(lines, 1);
    }
    return 0;
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    const struct plain_text *text = reader->state;
    selection_start_block(&text->selection, reader->request, block);
    struct parsing parsing = {reader, block, lines_are_ascii(&chunk->bytes)};
    if (text->unit != DOCUMENT_FILE && chunk->bytes.size)
        return parse_lines(&parsing, chunk, text->unit == DOCUMENT_LINE ? 1 : SIZE_MAX, err);
    struct span whole = {chunk->bytes.data, drop_returns(chunk->bytes.data, chunk->bytes.size)};
    return add_document(&parsing, whole, err);
}

static void finish(struct reader *reader) {
    struct plain_text *text = reader->state;
    if (text) selection_free(&text->selection);
    free(text);
}

const struct reader_format text_format = {
    .name = "text",
    .content_types = (const char *const[]){"text/plain", NULL},
    .start = start,
    .cut = cut,
    .parse = parse,
    .finish = finish,
};
