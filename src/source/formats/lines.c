#include "source/formats/lines.h"

#include <string.h>

bool lines_is_blank(const struct reader *reader, const char *line) {
    const char *ignored = reader_keeps_empty_rows(reader) ? " " : " \t,;|";
    return ends_line(line[strspn(line, ignored)]);
}

/* Drops *rows_to_skip lines from pending, counting that down, or blank lines if it is NULL. Returns
 * false if it needs more input to finish. */
static bool skip_pending_lines(struct reader *reader, int64_t *rows_to_skip) {
    char *start = reader->pending.data;
    char *end = reader_pending_end(reader);
    char *line = start;
    bool finished = true;
    while (line < end && (rows_to_skip ? *rows_to_skip > 0 : lines_is_blank(reader, line))) {
        char *next = line_next(line, end);
        if (next >= end && !reader->ended) {
            finished = false;
            break;
        }
        line = MIN(next, end);
        if (rows_to_skip) *rows_to_skip -= 1;
        reader->line++;
    }
    if (line > start) reader_drop(reader, (size_t)(line - start));
    return finished;
}

/* Whether pending holds the lines that detection examines. If they are so long that no more could
 * be read, one line has to do. */
static bool has_top_lines(const struct reader *reader) {
    size_t wanted = reader->pending.size > MAX_RECORD_BYTES ? 1 : TOP_LINES;
    char *line = reader->pending.data;
    char *end = reader_pending_end(reader);
    for (size_t i = 0; i < wanted && line < end; i++) line = line_next(line, end);
    return line < end;
}

int lines_skip_rows(struct reader *reader, struct error *err) {
    size_t mark_size = lines_byte_order_mark_size(reader->pending.data);
    if (mark_size) reader_drop(reader, mark_size);
    int64_t rows_to_skip = reader->request->settings->skip_rows;
    while (!skip_pending_lines(reader, &rows_to_skip))
        TRY(reader_read_more(reader, &reader->line, err));
    return 0;
}

int lines_skip_blank(struct reader *reader, struct error *err) {
    while (!skip_pending_lines(reader, NULL)) TRY(reader_read_more(reader, &reader->line, err));
    return 0;
}

int lines_read_top(struct reader *reader, struct error *err) {
    while (!reader->ended && !has_top_lines(reader))
        TRY(reader_read_more(reader, &reader->line, err));
    return 0;
}

void lines_drop_first(struct reader *reader) {
    char *text = reader->pending.data;
    char *end = reader_pending_end(reader);
    char *next = line_next(text, end);
    reader_drop(reader, (size_t)(MIN(next, end) - text));
    reader->line++;
}

size_t lines_top(const struct reader *reader, struct span lines[TOP_LINES]) {
    char *end = reader_pending_end(reader);
    char *at = reader->pending.data;
    size_t count = 0;
    for (size_t i = 0; i < TOP_LINES && at < end; i++, at = line_next(at, end)) {
        lines[count] = span_trim((struct span){at, line_size(at)});
        count += lines[count].size > 0;
    }
    return count;
}

/* Whether the pending bytes are the complete end of the input. A file may lack its last line end,
 * but in a pipe that is the only sign of a writer that died. */
static bool ends_cleanly(const struct reader *reader) {
    if (!reader->ended) return false;
    return !S_ISFIFO(reader->file->status.st_mode) || ends_line(reader_pending_end(reader)[-1]);
}

int lines_cut_records(struct reader *reader, lines_boundary_fn *last_boundary, struct chunk *chunk,
                      struct error *err) {
    /* What the last cut left over is usually too little to be worth a chunk. */
    bool worth_a_chunk = reader->pending.size >= CHUNK_BYTES / 2;
    while (reader->pending.size || !reader->ended) {
        char *start = reader->pending.data;
        char *end = reader_pending_end(reader);
        char *boundary = ends_cleanly(reader) ? end : last_boundary(reader, start, end);
        if (boundary > start && (worth_a_chunk || reader->ended)) {
            TRY(reader_take(reader, (size_t)(boundary - start), chunk, err));
            return 1;
        }
        if (reader->ended)
            return error_set(err, -EPIPE,
                             "the pipe closed in the middle of this record; check that its writer "
                             "finished, and ends every line");
        TRY(reader_read_more(reader, &chunk->error_line, err));
        worth_a_chunk = true;
    }
    return 0;
}

static char *last_line_end(const struct reader *reader, char *start, char *end) {
    (void)reader;
    return line_last_boundary(start, end);
}

int lines_cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    return lines_cut_records(reader, last_line_end, chunk, err);
}

int lines_parse(const struct reader *reader, struct chunk *chunk, lines_record_fn *add_record,
                void *context, struct source_block *block, struct error *err) {
    char *at = chunk->bytes.data;
    char *end = at + chunk->bytes.size;
    while (at < end) {
        at += lines_byte_order_mark_size(at);
        while (is_blank(*at)) at++;
        size_t size = line_size(at);
        if (size && add_record(context, at, size, block, err) < 0)
            TRY(reader_bad_row(reader, block, err));
        at = line_skip_end(at + size, end);
        block->lines++;
    }
    return 0;
}

bool lines_are_ascii(const struct array *text) {
    /* As signed bytes, NUL is 0 and all that is not ASCII is negative. The loop has no early exit,
     * so that the compiler vectorises it. */
    const signed char *bytes = text->data;
    signed char lowest = 1;
    for (size_t i = 0; i < text->size; i++) lowest = (signed char)MIN(lowest, bytes[i]);
    return lowest > 0;
}
