/* The bytes pass through three stages, and each passes on unchanged what is not meant for it:
 *
 *   file -> decompressor -> unpacker -> iconv -> caller */
#include "source/io/input.h"

#include <assert.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/io/file_names.h"
#include "source/io/unpacker.h"

enum {
    MAX_RECODED_BYTES = 16, /* the most UTF-8 that one byte of another encoding can become */
    PIPE_POLL_MS = 20,
};

struct input {
    decompressor_t *decompressor;
    unpacker_t *unpacker; /* NULL if the input is known to be no archive */
    bool ended;
    const char *encoding;   /* NULL for UTF-8, which is not recoded */
    iconv_t converter;      /* open if encoding is set */
    struct array unrecoded; /* unpacked, and still to go through iconv */
};

static int await_pipe(const char *path, int64_t timeout_ms, struct error *err) {
    double timeout_s = (double)timeout_ms / 1000;
    double deadline_s = clock_seconds() + timeout_s;
    while (access(path, F_OK) < 0) {
        if (clock_seconds() >= deadline_s)
            return error_set(
                err, -ETIMEDOUT,
                "the pipe did not appear within %g s; start its writer, or raise pipe_timeout",
                timeout_s);
        clock_sleep_ms(PIPE_POLL_MS);
    }
    return 0;
}

static int open_converter(input_t *input, const char *encoding, struct error *err) {
    if (strcasecmp(encoding, "utf-8") == 0 || strcasecmp(encoding, "utf8") == 0) return 0;
    input->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)input->converter == -1) return error_system(err, "cannot recode it");
    input->encoding = encoding;
    return 0;
}

/* Returns 1 if the input has the magic of a zip or tar archive, and 0 if not. The oldest tar format
 * has none, so the name counts too. */
static int is_marked_as_archive(input_t *input, const char *path, struct error *err) {
    enum { TAR_MAGIC_AT = 257, TAR_HEADER_BYTES = 512 };
    struct span start;
    TRY(decompressor_peek(input->decompressor, TAR_HEADER_BYTES, &start, err));
    struct span name = file_name_without_compression(path);
    if (file_name_drop_suffix(&name, ".tar")) return 1;
    if (span_starts_with(start, span_of("PK\x03\x04"))) return 1;
    return start.size >= TAR_HEADER_BYTES && memcmp(start.data + TAR_MAGIC_AT, "ustar", 5) == 0;
}

static int open_stages(input_t *input, const struct source_file *file, struct read_ahead *ahead,
                       const struct source_settings *settings, bool may_be_bare,
                       struct error *err) {
    if (settings->pipe) TRY(await_pipe(file->path, settings->pipe_timeout_ms, err));
    TRY(open_converter(input, settings->encoding, err));
    TRY(decompressor_open(&input->decompressor, file, ahead, err));
    int may_be_archive = may_be_bare ? is_marked_as_archive(input, file->path, err) : 1;
    if (may_be_archive <= 0) return may_be_archive;
    return unpacker_open(&input->unpacker, input->decompressor, err);
}

int input_open(input_t **input, const struct source_file *file, struct read_ahead *ahead,
               const struct source_settings *settings, bool may_be_bare, struct error *err) {
    *input = calloc(1, sizeof **input);
    if (!*input) return error_memory(err);
    int rc = open_stages(*input, file, ahead, settings, may_be_bare, err);
    if (rc < 0) input_close(input);
    return rc;
}

/* Appends the next bytes to out, or sets input->ended. */
static int read_block(input_t *input, struct array *out, struct error *err) {
    assert(!input->ended);
    int size = input->unpacker ? unpacker_read(input->unpacker, out, err)
                               : decompressor_read(input->decompressor, out, err);
    input->ended = size == 0;
    return size;
}

/* Like read_block, but appends the text as UTF-8. */
static int read_and_recode_block(input_t *input, struct array *out, struct error *err) {
    struct array *unrecoded = &input->unrecoded;
    TRY(read_block(input, unrecoded, err));
    TRY(array_reserve(out, out->size + MAX_RECODED_BYTES * (unrecoded->size + 1), err));
    char *from = unrecoded->data;
    char *to = (char *)out->data + out->size;
    size_t free_bytes = out->capacity - out->size;
    bool stopped = iconv(input->converter, &from, &unrecoded->size, &to, &free_bytes) == (size_t)-1;
    /* EINVAL is a character that the block has cut short. The next block completes it. */
    bool invalid = stopped && (errno != EINVAL || input->ended);
    /* Some converters hold a letter back, in case a combining mark follows. */
    if (input->ended) iconv(input->converter, NULL, NULL, &to, &free_bytes);
    out->size = out->capacity - free_bytes;
    memmove(unrecoded->data, from, unrecoded->size);
    if (invalid)
        return error_set(err, -EILSEQ, "the text is not valid %s; " ENCODING_REMEDY,
                         input->encoding);
    return 0;
}

int input_fill(input_t *input, struct array *out, size_t size, struct error *err) {
    TRY(array_reserve(out, size + DECOMPRESSOR_READ_BYTES, err));
    while (!input->ended && out->size < size) {
        if (input->encoding)
            TRY(read_and_recode_block(input, out, err));
        else
            TRY(read_block(input, out, err));
    }
    return !input->ended;
}

uint64_t input_consumed_bytes(const input_t *input) {
    return decompressor_file_bytes(input->decompressor);
}

bool input_is_verbatim(const input_t *input) {
    return !decompressor_is_compressed(input->decompressor) &&
           !(input->unpacker && unpacker_is_archive(input->unpacker));
}

bool input_is_recoded(const input_t *input) {
    return input->encoding != NULL;
}

void input_close(input_t **handle) {
    input_t *input = *handle;
    if (!input) return;
    unpacker_close(&input->unpacker);
    decompressor_close(&input->decompressor);
    if (input->encoding) iconv_close(input->converter);
    array_free(&input->unrecoded);
    free(input);
    *handle = NULL;
}
