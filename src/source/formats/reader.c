#include "source/formats/reader.h"

#include <assert.h>
#include <string.h>

#include "source/io/line_scan.h"

/* Puts line ends after the text, so that scans stop there without checking bounds. */
static void terminate(struct array *text) {
    if (text->data) memset((char *)text->data + text->size, '\n', ARRAY_SLACK);
}

int reader_open(struct reader *reader, struct error *err) {
    assert(!reader->input && reader->line == 1);
    bool may_be_bare = reader->request->documents != NULL;
    TRY(input_open(&reader->input, reader->file, reader->read_ahead, reader->request->settings,
                   may_be_bare, err));
    return reader_read_more(reader, &reader->line, err);
}

void reader_close(struct reader *reader) {
    if (reader->format) reader->format->finish(reader);
    input_close(&reader->input);
    array_free(&reader->pending);
}

int reader_read_more(struct reader *reader, size_t *error_line, struct error *err) {
    const size_t longest_with_crlf = MAX_RECORD_BYTES + 2;
    struct array *pending = &reader->pending;
    if (pending->size >= longest_with_crlf)
        return error_set(
            err, -E2BIG,
            "this record is longer than 64 MiB, the limit; look for a quote that is never closed");
    size_t wanted = MAX(2 * pending->size, CHUNK_BYTES);
    int more = input_fill(reader->input, pending, MIN(wanted, longest_with_crlf), err);
    reader->ended = more == 0;
    terminate(pending);
    if (more >= 0) return 0;
    if (error_line && pending->data)
        *error_line += line_count_ends(pending->data, reader_pending_end(reader));
    return more;
}

void reader_drop(struct reader *reader, size_t size) {
    struct array *pending = &reader->pending;
    assert(size <= pending->size);
    pending->size -= size;
    memmove(pending->data, (char *)pending->data + size, pending->size);
    terminate(pending);
}

int reader_take(struct reader *reader, size_t size, struct chunk *chunk, struct error *err) {
    assert(size > 0 && size <= reader->pending.size);
    /* The two buffers are swapped, so that only the short remainder has to be copied. */
    struct array full = reader->pending;
    chunk->bytes.size = 0;
    TRY(array_append(&chunk->bytes, (char *)full.data + size, full.size - size, err));
    reader->pending = chunk->bytes;
    chunk->bytes = full;
    chunk->bytes.size = size;
    chunk->is_last = reader->ended && !reader->pending.size;
    terminate(&chunk->bytes);
    terminate(&reader->pending);
    return 0;
}

int reader_require_documents(const struct reader *reader, struct error *err) {
    if (reader->request->documents) return 0;
    return error_set(err, -EINVAL,
                     "the format %s is only for kind: tokens; change the kind, or save the data "
                     "in another format",
                     reader->format->name);
}

int reader_bad_row(const struct reader *reader, struct source_block *block, struct error *err) {
    if (err->code != -EINVAL) return err->code;
    if (reader->request->settings->bad_rows == BAD_ROWS_FAIL) {
        block->failed_on_row = true;
        return -EINVAL;
    }
    return block_skip_row(block, err);
}
