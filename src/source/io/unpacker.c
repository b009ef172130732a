#include "source/io/unpacker.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "source/io/file_names.h"

enum {
    /* libarchive may stop at a position in the block before its latest, but no further back. */
    KEPT_BYTES = 4096,
    MAX_ZIP_DIRECTORY_BYTES = 1 << 20,
    /* The record that ends a zip file. Its last two bytes give the size of a comment after it. */
    ZIP_END_BYTES = 22,
};

#define ZIP_END_MAGIC "PK\x05\x06"

struct unpacker {
    decompressor_t *input;
    struct archive *archive;
    locale_t utf8;            /* libarchive has no name for a member that its locale cannot spell */
    struct array recent;      /* the latest block of input, after KEPT_BYTES of the earlier ones */
    uint64_t input_bytes;     /* read so far */
    struct error input_error; /* its code is 0 unless the input has failed */
};

/* Reads the next block into recent. Returns its size, which is 0 at the end. */
static int read_input(unpacker_t *unpacker, struct error *err) {
    int size = decompressor_read(unpacker->input, &unpacker->recent, err);
    if (size > 0) unpacker->input_bytes += (uint64_t)size;
    return size;
}

static void keep_last(struct array *bytes, size_t size) {
    if (bytes->size <= size) return;
    memmove(bytes->data, (char *)bytes->data + bytes->size - size, size);
    bytes->size = size;
}

/* libarchive's read callback. Returns the size of *block, 0 at the end, or ARCHIVE_FATAL. */
static la_ssize_t feed_archive(struct archive *archive, void *context, const void **block) {
    (void)archive;
    unpacker_t *unpacker = context;
    if (unpacker->input_error.code) return ARCHIVE_FATAL;
    keep_last(&unpacker->recent, KEPT_BYTES);
    int size = read_input(unpacker, &unpacker->input_error);
    if (size < 0) return ARCHIVE_FATAL;
    *block = (char *)unpacker->recent.data + unpacker->recent.size - size;
    return size;
}

static int explain_unreadable(const unpacker_t *unpacker, struct error *err) {
    if (unpacker->input_error.code)
        return error_set(err, unpacker->input_error.code, "%s", unpacker->input_error.message);
    const char *cause = archive_error_string(unpacker->archive);
    return error_set(err, -EIO, "cannot read it: %s; " DAMAGE_REMEDY,
                     cause ? cause : "the data ends early");
}

/* Moves to the archive's next data file, past folders and names such as __MACOSX/._x. Returns 1, or
 * 0 if there is none. Input that is not an archive counts as an archive of one file. */
static int find_member(unpacker_t *unpacker, struct error *err) {
    for (;;) {
        struct archive_entry *entry;
        int status = archive_read_next_header(unpacker->archive, &entry);
        if (status == ARCHIVE_EOF) return 0;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return explain_unreadable(unpacker, err);
        if (!unpacker_is_archive(unpacker)) return 1;
        const char *name = archive_entry_pathname(entry);
        bool skipped = name && file_name_is_hidden(name);
        if (archive_entry_filetype(entry) == AE_IFREG && !skipped) return 1;
    }
}

static int next_member(unpacker_t *unpacker, struct error *err) {
    locale_t usual = uselocale(unpacker->utf8); /* NULL changes nothing */
    int found = find_member(unpacker, err);
    uselocale(usual);
    return found;
}

/* Leaves in recent only what follows the directory at the end of a zip file. */
static int skip_zip_directory(unpacker_t *unpacker, struct error *err) {
    struct array *rest = &unpacker->recent;
    int added = 1;
    while (added > 0 && rest->size < MAX_ZIP_DIRECTORY_BYTES) added = read_input(unpacker, err);
    TRY(added);
    const unsigned char *end = memmem(rest->data, rest->size, ZIP_END_MAGIC, strlen(ZIP_END_MAGIC));
    size_t from_end = end ? rest->size - (size_t)(end - (unsigned char *)rest->data) : 0;
    if (from_end < ZIP_END_BYTES)
        return error_set(err, -EIO, "cannot read it: the zip file has no end; " DAMAGE_REMEDY);
    size_t comment_bytes = end[ZIP_END_BYTES - 2] | (size_t)end[ZIP_END_BYTES - 1] << 8;
    keep_last(rest, from_end - MIN(ZIP_END_BYTES + comment_bytes, from_end));
    return 0;
}

/* Reads the input to its end, which also verifies the checksum of any compression around it. */
static int check_only_padding_follows(unpacker_t *unpacker, struct error *err) {
    struct array *rest = &unpacker->recent;
    keep_last(rest, unpacker->input_bytes - (uint64_t)archive_filter_bytes(unpacker->archive, 0));
    if (archive_format(unpacker->archive) == ARCHIVE_FORMAT_ZIP)
        TRY(skip_zip_directory(unpacker, err));
    int added;
    do {
        for (size_t i = 0; i < rest->size; i++)
            if (!is_padding(((const char *)rest->data)[i]))
                return error_set(err, -EIO,
                                 "other bytes follow the end of the archive; if archives were "
                                 "joined, keep them as separate files");
        rest->size = 0;
        added = read_input(unpacker, err);
    } while (added > 0);
    return added;
}

int unpacker_open(unpacker_t **handle, decompressor_t *input, struct error *err) {
    unpacker_t *unpacker = calloc(1, sizeof *unpacker);
    *handle = unpacker;
    if (!unpacker) return error_memory(err);
    unpacker->input = input;
    unpacker->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    struct archive *archive = archive_read_new();
    if (!archive) return error_memory(err);
    unpacker->archive = archive;
    if (archive_read_support_format_zip(archive) != ARCHIVE_OK ||
        archive_read_support_format_tar(archive) != ARCHIVE_OK ||
        archive_read_support_format_empty(archive) != ARCHIVE_OK ||
        archive_read_support_format_raw(archive) != ARCHIVE_OK)
        return error_memory(err);
    if (archive_read_open(archive, unpacker, NULL, feed_archive, NULL) != ARCHIVE_OK)
        return explain_unreadable(unpacker, err);

    int found = next_member(unpacker, err);
    if (found < 0) return found;
    /* libarchive takes the input for empty if it cannot read ahead in it. */
    if (archive_format(archive) == ARCHIVE_FORMAT_EMPTY && unpacker->input_bytes)
        return unpacker->input_error.code ? explain_unreadable(unpacker, err) : error_memory(err);
    /* A run of NUL bytes passes for a tar file without members. */
    if (!found && unpacker->input_bytes)
        return error_set(err, -EINVAL,
                         "it starts with NUL bytes, or is an archive without a data file; copy it "
                         "again, or remove it");
    return 0;
}

int unpacker_read(unpacker_t *unpacker, struct array *out, struct error *err) {
    TRY(array_reserve(out, out->size + DECOMPRESSOR_READ_BYTES, err));
    la_ssize_t size = 0;
    if (unpacker->input_bytes)
        size = archive_read_data(unpacker->archive, (char *)out->data + out->size,
                                 DECOMPRESSOR_READ_BYTES);
    if (size < 0 || unpacker->input_error.code) return explain_unreadable(unpacker, err);
    out->size += (size_t)size;
    if (size || !unpacker_is_archive(unpacker)) return (int)size;

    int found = next_member(unpacker, err);
    if (found < 0) return found;
    if (found)
        return error_set(err, -EINVAL,
                         "the archive holds more than one file; unpack it and name the data file");
    return check_only_padding_follows(unpacker, err);
}

bool unpacker_is_archive(const unpacker_t *unpacker) {
    return unpacker->input_bytes && archive_format(unpacker->archive) != ARCHIVE_FORMAT_RAW;
}

void unpacker_close(unpacker_t **handle) {
    unpacker_t *unpacker = *handle;
    if (!unpacker) return;
    archive_read_free(unpacker->archive);
    if (unpacker->utf8) freelocale(unpacker->utf8);
    array_free(&unpacker->recent);
    free(unpacker);
    *handle = NULL;
}
