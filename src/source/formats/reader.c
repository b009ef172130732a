#include "source/formats/reader.h"

#include <string.h>

#include "source/io/line_scan.h"

static void terminate(struct array *text) {
    if (text->data) memset((char *)text->data + text->size, '\n', ARRAY_SLACK);
}

int reader_read_more(struct reader *reader, size_t *fault_line, struct error *err) {
    struct array *pending = &reader->pending;
    if (pending->size > RECORD_LIMIT + 1)
        return error_set(
            err, -E2BIG,
            "this record is longer than 64 MiB, the limit; look for a quote that is never closed");
    int more = input_fill(reader->input, pending,
                          MIN(MAX(2 * pending->size, CHUNK_SIZE), RECORD_LIMIT + 2), err);
    reader->ended = more == 0;
    terminate(pending);
    if (more >= 0 || !pending->data || !fault_line) return MIN(more, 0);
    char *end = (char *)pending->data + pending->size;
    for (char *at = pending->data; (at = line_next(at, end)) <= end;) ++*fault_line;
    return more;
}

void reader_drop(struct reader *reader, size_t size) {
    struct array *pending = &reader->pending;
    pending->size -= size;
    memmove(pending->data, (char *)pending->data + size, pending->size);
    terminate(pending);
}

int reader_take(struct reader *reader, size_t size, struct chunk *chunk, struct error *err) {
    /* The buffers change places, so only the unfinished record is copied. */
    struct array full = reader->pending;
    chunk->bytes.size = 0;
    TRY(array_append(&chunk->bytes, (char *)full.data + size, full.size - size, err));
    reader->pending = chunk->bytes;
    chunk->bytes = full;
    chunk->bytes.size = size;
    terminate(&chunk->bytes);
    terminate(&reader->pending);
    return 0;
}

int reader_bad_row(const struct reader *reader, struct source_block *block, struct error *err) {
    if (err->code != -EINVAL) return err->code;
    if (reader->request->settings->bad_rows == BAD_ROWS_FAIL) {
        struct error cause = *err;
        return error_set(err, -EINVAL, "%s (bad_rows: skip drops such rows)", cause.message);
    }
    if (block->bad_rows < BAD_ROWS_SHOWN)
        block->faults[block->bad_rows] = (struct block_fault){block->lines, *err};
    block->bad_rows++;
    return array_append(&block->gaps, &block->rows, sizeof block->rows, err);
}
