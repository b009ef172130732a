/* csv: the reader for delimited text. */
#include <stdlib.h>
#include <string.h>

#include "source/csv_layout.h"
#include "source/names.h"
#include "source/reader.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define QUOTE_REMEDY "correct the quotes, or set 'escape' to backslash or none"

static char *pending_end(const struct reader *reader) {
    return (char *)reader->pending.data + reader->pending.size;
}

/* A spreadsheet saves an empty row as bare delimiters. */
static bool is_blank_line(const char *line) {
    line += strspn(line, " \t,;|");
    return *line == '\n' || *line == '\r';
}

/* Drops skip_rows lines, and the blank ones after them. */
static int skip_top(struct reader *reader, struct error *err) {
    for (int64_t to_skip = reader->request->keys->skip_rows;;) {
        char *line = reader->pending.data, *end = pending_end(reader);
        bool unfinished = false;
        for (; line < end && (to_skip > 0 || is_blank_line(line)); to_skip--, reader->line++) {
            char *next = csv_next_line(line, end);
            if ((unfinished = next >= end && !reader->ended)) break;
            line = MIN(next, end);
        }
        reader_drop(reader, (size_t)(line - (char *)reader->pending.data));
        if (!unfinished) return 0;
        TRY(reader_read_more(reader, &reader->line, err));
    }
}

static int read_header_lines(struct reader *reader, struct error *err) {
    while (!reader->ended) {
        char *at = reader->pending.data, *end = pending_end(reader);
        size_t lines = 0, wanted = reader->pending.size > RECORD_LIMIT ? 1 : CSV_HEADER_LINES;
        for (; lines < wanted && at < end; lines++) at = csv_next_line(at, end);
        if (at < end) break;
        TRY(reader_read_more(reader, &reader->line, err));
    }
    return 0;
}

static void describe(struct reader *reader, const struct csv_layout *layout) {
    char *guess = reader->guess;
    size_t size = sizeof reader->guess;
    text_append(guess, size, "csv, delimiter %s, ", layout->delimiter_name);
    if (layout->top_lines)
        text_append(guess, size, "header on line %zu", reader->line + layout->title_lines);
    else
        text_append(guess, size, "no header");
    for (size_t i = 0; i < reader->request->column_count; i++) {
        const char *key = reader->request->columns[i].key;
        if (layout->places[i] == COLUMN_ABSENT)
            text_append(guess, size, ", no %s", key);
        else
            text_append(guess, size, ", %s in column %zu", key, layout->places[i] + 1);
    }
}

static int start(struct reader *reader, struct error *err) {
    if (strncmp(reader->pending.data, BYTE_ORDER_MARK, 3) == 0) reader_drop(reader, 3);
    TRY(skip_top(reader, err));
    TRY(read_header_lines(reader, err));
    if (!reader->pending.size) return 0;
    struct csv_layout *layout = reader->state = calloc(1, sizeof *layout);
    if (!layout) return error_memory(err);
    int rc =
        csv_layout_find(layout, reader->request, reader->pending.data, pending_end(reader), err);
    if (rc < 0) {
        reader->line += layout->title_lines;
        return rc;
    }
    describe(reader, layout);
    if (layout->title_like_data)
        report_note(reader->request->report, LOG_WARNING,
                    "%s:%zu: the lines above this header are skipped, though some have as many "
                    "fields as a row; if that is right, set skip_rows",
                    reader->file->path, reader->line + layout->title_lines);
    reader->line += layout->top_lines;
    reader_drop(reader, layout->top_bytes);
    return 0;
}

static int cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    const struct csv_layout *layout = reader->state;
    for (bool fresh = reader->pending.size >= CHUNK_SIZE / 2;; fresh = true) {
        if (reader->ended && !reader->pending.size) return 0;
        char *start = reader->pending.data, *end = pending_end(reader);
        /* A file may lack its last line end. In a pipe that is all there is to show for a writer
         * that died. */
        bool whole = reader->ended && (!S_ISFIFO(reader->file->status.st_mode) || end[-1] == '\n' ||
                                       end[-1] == '\r');
        char *boundary = whole ? end : csv_last_boundary(&layout->dialect, start, end);
        if (boundary > start && (fresh || reader->ended))
            return reader_take(reader, (size_t)(boundary - start), chunk, err) < 0 ? -ENOMEM : 1;
        if (reader->ended)
            return error_set(err, -EPIPE,
                             "the pipe closed in the middle of this record; check that its writer "
                             "finished, and ends every line");
        TRY(reader_read_more(reader, &chunk->fault_line, err));
    }
}

static bool is_plain(const struct array *text) {
    const signed char *bytes = text->data;
    signed char lowest = 1;
    for (size_t i = 0; i < text->size; i++) lowest = (signed char)MIN(lowest, bytes[i]);
    return lowest > 0;
}

/* Two stray quotes make one field of all the rows between them, which is valid CSV. */
static void doubt_long_record(const struct csv_layout *layout, const struct csv_record *record,
                              struct span text, struct source_block *block) {
    size_t delimiters = 0;
    for (size_t i = 0; i < text.size; i++)
        delimiters += text.data[i] == layout->dialect.delimiter[0];
    if (block->doubt.cause.code || layout->field_count < 2 ||
        delimiters < record->lines * (layout->field_count - 1))
        return;
    block->doubt.line = block->lines;
    error_set(&block->doubt.cause, -EINVAL,
              "quotes join %zu lines that each look like a row; if the quotes are just text, set "
              "escape: none",
              record->lines);
}

static int add_row(const struct reader *reader, struct csv_record *record, struct field_style style,
                   struct source_block *block, struct error *err) {
    const struct csv_layout *layout = reader->state;
    if (record->fault)
        return error_set(err, -EINVAL,
                         "a quoted field goes on after its closing quote; " QUOTE_REMEDY);
    if (!csv_layout_fits(layout, record))
        return error_set(
            err, -EINVAL, "expected %zu fields but found %zu, with the delimiter %s; %s",
            layout->field_count, record->count, layout->delimiter_name,
            record->count < layout->field_count ? "complete the row"
                                                : "quote fields that hold the delimiter");
    for (size_t i = 0; i < block->column_count; i++) {
        if (layout->places[i] == COLUMN_ABSENT) continue;
        struct span text = csv_unescape(&layout->dialect, &record->fields[layout->places[i]]);
        TRY(block_put_text(block, i, &reader->request->columns[i], text, style, err));
    }
    block->rows++;
    return 0;
}

static int parse_records(const struct reader *reader, struct chunk *chunk,
                         struct csv_record *record, struct source_block *block, struct error *err) {
    const struct csv_layout *layout = reader->state;
    struct field_style style = {is_plain(&chunk->bytes),
                                strcmp(layout->dialect.delimiter, ";") == 0};
    char *end = (char *)chunk->bytes.data + chunk->bytes.size;
    for (char *line = chunk->bytes.data, *next; line < end;
         line = next, block->lines += record->lines) {
        if (!style.plain && strncmp(line, BYTE_ORDER_MARK, 3) == 0)
            line += 3; /* of a joined part */
        next = csv_split(&layout->dialect, line, end, record);
        /* Never skipped: there is no telling how many good rows the quote has swallowed. */
        if (record->fault == CSV_UNCLOSED_QUOTE || (record->fault && record->lines > 1))
            return error_set(err, -EINVAL,
                             "a quote opens here and is not properly closed; " QUOTE_REMEDY);
        if (!record->filled && !record->fault) continue;
        enum csv_likeness likeness = csv_layout_likeness(layout, record);
        if (likeness == CSV_SAME_HEADER) continue;
        if (likeness == CSV_OTHER_HEADER)
            return error_set(err, -EINVAL,
                             "this is a second header, with the columns in another order; keep the "
                             "parts as separate files");
        if (record->lines > 1)
            doubt_long_record(layout, record, (struct span){line, (size_t)(next - line)}, block);
        if (block->rows == block->capacity) TRY(block_grow(block, err));
        if (add_row(reader, record, style, block, err) < 0) TRY(reader_bad_row(reader, block, err));
    }
    return 0;
}

static int parse(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err) {
    const struct csv_layout *layout = reader->state;
    struct csv_record record = {array_zeroed(layout->field_count + 1, sizeof *record.fields),
                                .capacity = layout->field_count + 1};
    if (!record.fields) return error_memory(err);
    for (size_t i = 0; i < block->column_count; i++)
        block->columns[i].present = layout->places[i] != COLUMN_ABSENT;
    int rc = parse_records(reader, chunk, &record, block, err);
    chunk->fault_line = block->lines;
    free(record.fields);
    return rc;
}

static void finish(struct reader *reader) {
    if (reader->state) csv_layout_free(reader->state);
    free(reader->state);
}

const struct reader_format csv_format = {start, cut, parse, finish};
