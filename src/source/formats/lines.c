#include "source/formats/lines.h"

#include <string.h>

static char *pending_end(const struct reader *reader) {
    return (char *)reader->pending.data + reader->pending.size;
}

bool lines_blank(const struct reader *reader, const char *line) {
    line += strspn(line, reader_keeps_empty_rows(reader) ? " " : " \t,;|");
    return ends_line(*line);
}

/* Drops skip_rows lines, and the blank ones after them. */
static int skip_top(struct reader *reader, struct error *err) {
    for (int64_t to_skip = reader->request->settings->skip_rows;;) {
        char *line = reader->pending.data, *end = pending_end(reader);
        bool unfinished = false;
        for (; line < end && (to_skip > 0 || lines_blank(reader, line));
             to_skip--, reader->line++) {
            char *next = line_next(line, end);
            if ((unfinished = next >= end && !reader->ended)) break;
            line = MIN(next, end);
        }
        reader_drop(reader, (size_t)(line - (char *)reader->pending.data));
        if (!unfinished) return 0;
        TRY(reader_read_more(reader, &reader->line, err));
    }
}

static int read_top_lines(struct reader *reader, struct error *err) {
    while (!reader->ended) {
        char *at = reader->pending.data, *end = pending_end(reader);
        size_t lines = 0, wanted = reader->pending.size > RECORD_LIMIT ? 1 : TOP_LINES;
        for (; lines < wanted && at < end; lines++) at = line_next(at, end);
        if (at < end) break;
        TRY(reader_read_more(reader, &reader->line, err));
    }
    return 0;
}

int lines_start(struct reader *reader, struct error *err) {
    if (strncmp(reader->pending.data, BYTE_ORDER_MARK, 3) == 0) reader_drop(reader, 3);
    TRY(skip_top(reader, err));
    return read_top_lines(reader, err);
}

int lines_cut_records(struct reader *reader, lines_boundary_fn *last_boundary, struct chunk *chunk,
                      struct error *err) {
    for (bool fresh = reader->pending.size >= CHUNK_SIZE / 2;; fresh = true) {
        if (reader->ended && !reader->pending.size) return 0;
        char *start = reader->pending.data, *end = pending_end(reader);
        /* A file may lack its last line end. In a pipe that is all there is to show for a writer
         * that died. */
        bool whole =
            reader->ended && (!S_ISFIFO(reader->file->status.st_mode) || ends_line(end[-1]));
        char *boundary = whole ? end : last_boundary(reader, start, end);
        if (boundary > start && (fresh || reader->ended))
            return reader_take(reader, (size_t)(boundary - start), chunk, err) < 0 ? -ENOMEM : 1;
        if (reader->ended)
            return error_set(err, -EPIPE,
                             "the pipe closed in the middle of this record; check that its writer "
                             "finished, and ends every line");
        TRY(reader_read_more(reader, &chunk->fault_line, err));
    }
}

static char *last_line_end(const struct reader *reader, char *start, char *end) {
    (void)reader;
    return line_last_boundary(start, end);
}

int lines_cut(struct reader *reader, struct chunk *chunk, struct error *err) {
    return lines_cut_records(reader, last_line_end, chunk, err);
}

bool lines_plain(const struct array *text) {
    const signed char *bytes = text->data;
    signed char lowest = 1;
    for (size_t i = 0; i < text->size; i++) lowest = (signed char)MIN(lowest, bytes[i]);
    return lowest > 0;
}
