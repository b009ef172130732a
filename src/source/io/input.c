#include "source/io/input.h"

#include <archive.h>
#include <archive_entry.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#include <zlib.h>

#include "base/clock.h"

enum { READ_BLOCK = 128 << 10, LONGEST_CHARACTER = 16 };

struct input {
    gzFile file;
    struct archive *archive;
    bool ended;
    const char *encoding; /* NULL for UTF-8, which is passed through */
    iconv_t converter;
    struct array raw; /* read and not yet recoded */
    char block[READ_BLOCK];
};

static int unreadable(input_t *input, struct error *err) {
    const char *cause = archive_error_string(input->archive);
    return error_set(err, -EIO, "cannot read it: %s; if it is damaged or cut short, copy it again",
                     cause ? cause : "the data ends early");
}

/* libarchive reads through zlib, which passes anything but gzip on unchanged. Its own gzip filter
 * does not check the CRC, and would serve a damaged file as if it were sound. */
static la_ssize_t read_file(struct archive *archive, void *context, const void **block) {
    input_t *input = context;
    int got = gzread(input->file, input->block, sizeof input->block), status;
    const char *cause = gzerror(input->file, &status), *colon = strrchr(cause, ':');
    *block = input->block;
    if (got > 0 || status == Z_OK) return got;
    archive_set_error(archive, EIO, "%s", colon ? colon + 2 : cause);
    return ARCHIVE_FATAL;
}

/* Moves to an archive's next file, past folders and the likes of __MACOSX/._x. 1 if there is one.
 */
static int next_member(input_t *input, struct error *err) {
    for (;;) {
        struct archive_entry *entry;
        int status = archive_read_next_header(input->archive, &entry);
        if (status == ARCHIVE_EOF) return 0;
        if (status < ARCHIVE_WARN) return unreadable(input, err);
        if (archive_format(input->archive) == ARCHIVE_FORMAT_RAW) return 1;
        const char *name = archive_entry_pathname(entry);
        if (archive_entry_filetype(entry) == AE_IFREG && !(name && source_name_skipped(name)))
            return 1;
    }
}

static int await_pipe(const char *path, int64_t timeout_ms, struct error *err) {
    double deadline = clock_seconds() + (double)timeout_ms / 1000;
    while (access(path, F_OK) < 0) {
        if (clock_seconds() >= deadline)
            return error_set(
                err, -ETIMEDOUT,
                "the pipe did not appear within %g s; start its writer, or raise pipe_timeout",
                (double)timeout_ms / 1000);
        clock_sleep_ms(20);
    }
    return 0;
}

static int start(input_t *input, const char *path, const struct source_settings *settings,
                 struct error *err) {
    if (settings->pipe) TRY(await_pipe(path, settings->pipe_timeout_ms, err));
    if (!(input->file = gzopen(path, "rbe"))) return error_system(err, "cannot open it");
    gzbuffer(input->file, READ_BLOCK / 2);
    if (strcasecmp(settings->encoding, "utf-8") != 0 &&
        strcasecmp(settings->encoding, "utf8") != 0) {
        input->converter = iconv_open("UTF-8", settings->encoding);
        if ((intptr_t)input->converter == -1) return error_system(err, "cannot recode it");
        input->encoding = settings->encoding;
    }
    struct archive *archive = input->archive = archive_read_new();
    if (!archive) return error_memory(err);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_zip(archive);
    archive_read_support_format_tar(archive);
    archive_read_support_format_empty(archive);
    archive_read_support_format_raw(archive);
    if (archive_read_open(archive, input, NULL, read_file, NULL) != ARCHIVE_OK)
        return unreadable(input, err);
    int found = next_member(input, err);
    input->ended = found == 0;
    /* A run of NUL bytes passes for a tar file without members. */
    if (!found && archive_format(archive) != ARCHIVE_FORMAT_EMPTY)
        return error_set(err, -EINVAL,
                         "it starts with NUL bytes, or is an archive without a data file; copy it "
                         "again, or remove it");
    return MIN(found, 0);
}

int input_open(input_t **out, const struct source_file *file,
               const struct source_settings *settings, struct error *err) {
    input_t *input = calloc(1, sizeof *input);
    if (!input) return error_memory(err);
    int rc = start(input, file->path, settings, err);
    if (rc < 0) input_close(&input);
    *out = input;
    return rc;
}

static int read_block(input_t *input, struct array *out, struct error *err) {
    TRY(array_reserve(out, out->size + READ_BLOCK, err));
    la_ssize_t got = archive_read_data(input->archive, (char *)out->data + out->size, READ_BLOCK);
    if (got < 0) return unreadable(input, err);
    out->size += (size_t)got;
    if (got) return 0;
    int more = next_member(input, err);
    if (more > 0)
        return error_set(err, -EINVAL,
                         "the archive holds more than one file; unpack it and name the data file");
    TRY(more);
    input->ended = true;
    /* A tar file ends before the gzip around it does, and the CRC comes last. */
    for (const void *rest; (got = read_file(input->archive, input, &rest)) != 0;)
        if (got < 0) return unreadable(input, err);
    return 0;
}

static int recode_block(input_t *input, struct array *out, struct error *err) {
    TRY(read_block(input, &input->raw, err));
    TRY(array_reserve(out, out->size + LONGEST_CHARACTER * (input->raw.size + 1), err));
    char *from = input->raw.data, *to = (char *)out->data + out->size;
    size_t room = out->capacity - out->size;
    bool invalid = iconv(input->converter, &from, &input->raw.size, &to, &room) == (size_t)-1 &&
                   (errno != EINVAL || input->ended);
    if (input->ended)
        iconv(input->converter, NULL, NULL, &to, &room); /* it may hold a letter back */
    out->size = out->capacity - room;
    memmove(input->raw.data, from,
            input->raw.size); /* the start of a character that the block cut */
    return invalid ? error_set(err, -EILSEQ, "the text is not valid %s; " ENCODING_REMEDY,
                               input->encoding)
                   : 0;
}

int input_fill(input_t *input, struct array *out, size_t size, struct error *err) {
    TRY(array_reserve(out, size + READ_BLOCK, err));
    while (!input->ended && out->size < size)
        TRY(input->encoding ? recode_block(input, out, err) : read_block(input, out, err));
    return !input->ended;
}

uint64_t input_consumed(const input_t *input) {
    z_off_t offset = gzoffset(input->file); /* a pipe has none */
    return (uint64_t)MAX(offset < 0 ? archive_filter_bytes(input->archive, -1) : offset, 0);
}

bool input_is_verbatim(const input_t *input) {
    return gzdirect(input->file) && archive_filter_count(input->archive) == 1 &&
           archive_format(input->archive) == ARCHIVE_FORMAT_RAW;
}

void input_close(input_t **handle) {
    input_t *input = *handle;
    if (!input) return;
    archive_read_free(input->archive);
    if (input->encoding) iconv_close(input->converter);
    if (input->file) gzclose(input->file);
    array_free(&input->raw);
    free(input);
    *handle = NULL;
}
