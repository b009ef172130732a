/* The bytes pass through three stages, and each passes on unchanged what is not meant for it:
 *
 *   file -> zlib (gzip) -> libarchive (other compression, zip, tar) -> iconv -> caller
 *
 * libarchive has a gzip filter too, but that does not check the CRC, and would serve a damaged file
 * as if it were sound. */
#include "source/io/input.h"

#include <archive.h>
#include <archive_entry.h>
#include <assert.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"

enum {
    READ_BYTES = 128 << 10,
    MAX_RECODED_BYTES = 16, /* the most UTF-8 that one byte of another encoding can become */
    PIPE_POLL_MS = 20,
};

struct input {
    gzFile file;
    struct archive *archive;
    bool ended;
    const char *encoding;   /* NULL for UTF-8, which is not recoded */
    iconv_t converter;      /* open if encoding is set */
    struct array unrecoded; /* read from libarchive, and still to go through iconv */
    char zlib_output[READ_BYTES];
};

static int explain_unreadable(input_t *input, struct error *err) {
    const char *cause = archive_error_string(input->archive);
    return error_set(err, -EIO, "cannot read it: %s; if it is damaged or cut short, copy it again",
                     cause ? cause : "the data ends early");
}

/* libarchive's read callback. Returns the size of *block, 0 at the end, or ARCHIVE_FATAL. */
static la_ssize_t read_from_zlib(struct archive *archive, void *context, const void **block) {
    input_t *input = context;
    *block = input->zlib_output;
    int size = gzread(input->file, input->zlib_output, sizeof input->zlib_output);
    int status;
    const char *message = gzerror(input->file, &status);
    if (size > 0 || status == Z_OK) return size;
    const char *colon = strrchr(message, ':'); /* zlib writes "path: cause" */
    archive_set_error(archive, EIO, "%s", colon ? colon + 2 : message);
    return ARCHIVE_FATAL;
}

/* Moves to the archive's next data file, past folders and names such as __MACOSX/._x. Returns 1, or
 * 0 if there is none. Input that is not an archive counts as an archive of one file. */
static int next_member(input_t *input, struct error *err) {
    for (;;) {
        struct archive_entry *entry;
        int status = archive_read_next_header(input->archive, &entry);
        if (status == ARCHIVE_EOF) return 0;
        if (status < ARCHIVE_WARN) return explain_unreadable(input, err);
        if (archive_format(input->archive) == ARCHIVE_FORMAT_RAW) return 1;
        const char *name = archive_entry_pathname(entry);
        bool skipped = name && source_name_skipped(name);
        if (archive_entry_filetype(entry) == AE_IFREG && !skipped) return 1;
    }
}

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

static int open_archive(input_t *input, struct error *err) {
    struct archive *archive = archive_read_new();
    if (!archive) return error_memory(err);
    input->archive = archive;
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_zip(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_empty(archive);
    archive_read_support_format_raw(archive);
    if (archive_read_open(archive, input, NULL, read_from_zlib, NULL) != ARCHIVE_OK)
        return explain_unreadable(input, err);

    int found = next_member(input, err);
    if (found < 0) return found;
    input->ended = !found;
    /* A run of NUL bytes passes for a tar file without members. */
    if (!found && archive_format(archive) != ARCHIVE_FORMAT_EMPTY)
        return error_set(err, -EINVAL,
                         "it starts with NUL bytes, or is an archive without a data file; copy it "
                         "again, or remove it");
    return 0;
}

static int open_stages(input_t *input, const char *path, const struct source_settings *settings,
                       struct error *err) {
    if (settings->pipe) TRY(await_pipe(path, settings->pipe_timeout_ms, err));
    input->file = gzopen(path, "rbe");
    if (!input->file) return error_system(err, "cannot open it");
    /* zlib skips its internal copy for a read that is at least twice the size of its buffer. */
    gzbuffer(input->file, READ_BYTES / 2);
    TRY(open_converter(input, settings->encoding, err));
    return open_archive(input, err);
}

int input_open(input_t **input, const struct source_file *file,
               const struct source_settings *settings, struct error *err) {
    *input = calloc(1, sizeof **input);
    if (!*input) return error_memory(err);
    int rc = open_stages(*input, file->path, settings, err);
    if (rc < 0) input_close(input);
    return rc;
}

/* Checks what follows the end of the data. */
static int finish_reading(input_t *input, struct error *err) {
    int found = next_member(input, err);
    if (found < 0) return found;
    if (found)
        return error_set(err, -EINVAL,
                         "the archive holds more than one file; unpack it and name the data file");
    input->ended = true;
    /* A tar file ends before the gzip around it does, and the CRC comes last. */
    const void *ignored;
    la_ssize_t size;
    while ((size = read_from_zlib(input->archive, input, &ignored)) != 0)
        if (size < 0) return explain_unreadable(input, err);
    return 0;
}

/* Appends up to READ_BYTES to out, or sets input->ended. */
static int read_block(input_t *input, struct array *out, struct error *err) {
    assert(!input->ended);
    TRY(array_reserve(out, out->size + READ_BYTES, err));
    la_ssize_t size = archive_read_data(input->archive, (char *)out->data + out->size, READ_BYTES);
    if (size < 0) return explain_unreadable(input, err);
    if (size == 0) return finish_reading(input, err);
    out->size += (size_t)size;
    return 0;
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
    TRY(array_reserve(out, size + READ_BYTES, err));
    while (!input->ended && out->size < size) {
        if (input->encoding)
            TRY(read_and_recode_block(input, out, err));
        else
            TRY(read_block(input, out, err));
    }
    return !input->ended;
}

uint64_t input_consumed_bytes(const input_t *input) {
    int64_t offset = gzoffset(input->file);
    /* A pipe has no offset, so there count what zlib has passed to libarchive. */
    if (offset < 0) offset = archive_filter_bytes(input->archive, -1);
    return (uint64_t)MAX(offset, 0);
}

bool input_is_verbatim(const input_t *input) {
    /* libarchive always has one filter, which stands for the reading itself. */
    return gzdirect(input->file) && archive_filter_count(input->archive) == 1 &&
           archive_format(input->archive) == ARCHIVE_FORMAT_RAW;
}

void input_close(input_t **handle) {
    input_t *input = *handle;
    if (!input) return;
    archive_read_free(input->archive);
    if (input->encoding) iconv_close(input->converter);
    if (input->file) gzclose(input->file);
    array_free(&input->unrecoded);
    free(input);
    *handle = NULL;
}
