#include "store/writer.h"

#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/array.h"
#include "base/temporary.h"
#include "store/layout.h"
#include "store/store.h"

/* The most bytes in one write. The disk then works on one while the next is copied. */
enum { WRITE_LIMIT = 8 * HUGE_PAGE };

typedef int consume_fn(store_writer_t *writer, const void *data, size_t size, struct error *err);

/* Takes bytes in runs of any size, and passes them on in multiples of one unit. */
struct unit_buffer {
    size_t unit;
    consume_fn *consume;
    struct array waiting; /* less than a unit */
};

/* An array's bytes pass through two buffers: `pieces` cuts them into the pieces that are hashed,
 * and `pages` then cuts the whole file into huge pages. A file that is written in whole huge pages
 * stays in the page cache as such, where the file system can, and that spares the random reads of
 * filling most of their TLB misses. */
struct store_writer {
    char path[PATH_MAX];
    char temporary[PATH_MAX + sizeof STORE_TEMPORARY_SUFFIX];
    int fd;
    size_t threads;
    bool finished;

    struct unit_buffer pieces;
    struct unit_buffer pages;
    size_t written; /* bytes in the file, without those that wait in the buffers */

    size_t array_start;         /* the offset of the array that is being written */
    struct array piece_digests; /* of that array so far */
    json_t *arrays;             /* the directory's entries for the arrays that have ended */
};

/* Passes on what is waiting, even if it is less than a unit. */
static int buffer_flush(store_writer_t *writer, struct unit_buffer *buffer, struct error *err) {
    size_t size = buffer->waiting.size;
    buffer->waiting.size = 0;
    return buffer->consume(writer, buffer->waiting.data, size, err);
}

static int buffer_add(store_writer_t *writer, struct unit_buffer *buffer, const char *data,
                      size_t size, struct error *err) {
    while (size) {
        size_t taken;
        if (!buffer->waiting.size && size >= buffer->unit) {
            taken = size - size % buffer->unit; /* whole units need no copy */
            TRY(buffer->consume(writer, data, taken, err));
        } else {
            taken = MIN(size, buffer->unit - buffer->waiting.size);
            TRY(array_append(&buffer->waiting, data, taken, err));
            if (buffer->waiting.size == buffer->unit) TRY(buffer_flush(writer, buffer, err));
        }
        data += taken;
        size -= taken;
    }
    return 0;
}

static int write_failed(const store_writer_t *writer, struct error *err) {
    return error_set(err, -EIO, "cannot write %s: %s; free some space or change cache_dir",
                     writer->temporary, strerror(errno));
}

static int write_at(const store_writer_t *writer, size_t offset, const void *data, size_t size,
                    struct error *err) {
    for (size_t done = 0; done < size;) {
        off_t at = (off_t)(offset + done);
        size_t wanted = MIN(size - done, WRITE_LIMIT - (size_t)at % WRITE_LIMIT);
        ssize_t written = pwrite(writer->fd, (const char *)data + done, wanted, at);
        if (written < 0) return write_failed(writer, err);
        sync_file_range(writer->fd, at, written, SYNC_FILE_RANGE_WRITE);
        done += (size_t)written;
    }
    return 0;
}

static int write_pages(store_writer_t *writer, const void *data, size_t size, struct error *err) {
    assert(writer->written % HUGE_PAGE == 0);
    TRY(write_at(writer, writer->written, data, size, err));
    writer->written += size;
    return 0;
}

static int write_pieces(store_writer_t *writer, const void *data, size_t size, struct error *err) {
    TRY(buffer_add(writer, &writer->pages, data, size, err));
    return store_hash_pieces(data, size, writer->threads, &writer->piece_digests, err);
}

/* The offset in the file of the next byte, between two arrays. */
static size_t next_offset(const store_writer_t *writer) {
    assert(writer->pieces.waiting.size == 0);
    return writer->written + writer->pages.waiting.size;
}

/* Writes zeros up to the first aligned offset from earliest on, where the next array starts. */
static int start_array(store_writer_t *writer, size_t earliest, struct error *err) {
    static const char zeros[STORE_ALIGNMENT];
    writer->array_start = align_up(earliest, STORE_ALIGNMENT);
    writer->piece_digests.size = 0;
    size_t gap = writer->array_start - next_offset(writer);
    assert(gap <= sizeof zeros);
    return buffer_add(writer, &writer->pages, zeros, gap, err);
}

static int start_file(store_writer_t *writer, struct error *err) {
    writer->arrays = json_object();
    if (!writer->arrays) return error_memory(err);
    writer->fd = temporary_claim(writer->temporary, err);
    if (writer->fd < 0) return writer->fd;
    return store_writer_restart(writer, err);
}

int store_writer_restart(store_writer_t *writer, struct error *err) {
    assert(!writer->finished);
    json_object_clear(writer->arrays);
    writer->pieces.waiting.size = 0;
    writer->pages.waiting.size = 0;
    writer->written = 0;
    if (ftruncate(writer->fd, 0) < 0) return write_failed(writer, err);
    return start_array(writer, sizeof(struct store_header), err);
}

int store_writer_new(store_writer_t **out, const char *path, size_t threads, struct error *err) {
    store_writer_t *writer = calloc(1, sizeof *writer);
    if (!writer) return error_memory(err);
    snprintf(writer->path, sizeof writer->path, "%s", path);
    snprintf(writer->temporary, sizeof writer->temporary, "%s" STORE_TEMPORARY_SUFFIX, path);
    writer->fd = -1;
    writer->threads = threads;
    writer->pieces = (struct unit_buffer){.unit = STORE_PIECE, .consume = write_pieces};
    writer->pages = (struct unit_buffer){.unit = HUGE_PAGE, .consume = write_pages};
    int rc = start_file(writer, err);
    if (rc < 0) store_writer_destroy(&writer);
    *out = writer;
    return rc;
}

int store_writer_append(store_writer_t *writer, const void *data, size_t size, struct error *err) {
    return buffer_add(writer, &writer->pieces, data, size, err);
}

int store_writer_end(store_writer_t *writer, const char *group, const char *part,
                     enum store_role role, struct error *err) {
    char name[STORE_NAME_LIMIT];
    snprintf(name, sizeof name, "%s.%s", group, part);
    assert(!writer->finished && role < STORE_ROLES);
    assert(!json_object_get(writer->arrays, name));
    TRY(buffer_flush(writer, &writer->pieces, err));
    size_t end = next_offset(writer);
    struct digest digest = digest_of(writer->piece_digests.data, writer->piece_digests.size);
    json_t *entry =
        json_pack("[IIsi]", (json_int_t)writer->array_start,
                  (json_int_t)(end - writer->array_start), digest_hex(digest).text, (int)role);
    if (json_object_set_new(writer->arrays, name, entry) < 0) return error_memory(err);
    return start_array(writer, end, err);
}

int store_writer_add(store_writer_t *writer, const char *group, const char *part,
                     enum store_role role, const void *data, size_t size, struct error *err) {
    assert(next_offset(writer) == writer->array_start); /* no other array is under way */
    TRY(store_writer_append(writer, data, size, err));
    return store_writer_end(writer, group, part, role, err);
}

int store_writer_add_file(store_writer_t *writer, const char *group, const char *part,
                          enum store_role role, FILE *file, struct error *err) {
    assert(next_offset(writer) == writer->array_start); /* no other array is under way */
    if (fseek(file, 0, SEEK_SET) < 0) return temporary_scratch_failed(err);
    while (!feof(file)) {
        char block[1 << 16];
        size_t size = fread(block, 1, sizeof block, file);
        if (ferror(file)) return temporary_scratch_failed(err);
        TRY(store_writer_append(writer, block, size, err));
    }
    return store_writer_end(writer, group, part, role, err);
}

struct digest store_writer_fingerprint(const store_writer_t *writer, enum store_role role,
                                       const char *kind) {
    return directory_fingerprint(writer->arrays, role, kind);
}

/* The directory ends the file, at an offset that all bytes before it have reached. */
static int write_directory(store_writer_t *writer, uint32_t layout, uint64_t offset,
                           const char *text, struct error *err) {
    struct store_header header = {.version = STORE_VERSION,
                                  .layout = layout,
                                  .directory_offset = offset,
                                  .directory_size = strlen(text),
                                  .directory_digest = digest_of(text, strlen(text))};
    memcpy(header.magic, STORE_MAGIC, sizeof header.magic);
    TRY(write_at(writer, offset, text, header.directory_size, err));
    return write_at(writer, 0, &header, sizeof header, err);
}

static int finish(store_writer_t *writer, uint32_t layout, struct store_contents contents,
                  json_t *meta, struct error *err) {
    assert(!writer->finished);
    json_t *directory = json_pack("{sOsO}", "arrays", contents.arrays, "meta", meta);
    char *text = json_dumps(directory, JSON_COMPACT);
    json_decref(directory);
    if (!text) return error_memory(err);
    int rc = write_directory(writer, layout, contents.end, text, err);
    free(text);
    TRY(rc);
    if (fsync(writer->fd) < 0) return write_failed(writer, err);
    writer->finished = true;
    return 0;
}

int store_writer_finish(store_writer_t *writer, uint32_t layout, json_t *meta, struct error *err) {
    assert(next_offset(writer) == writer->array_start); /* the last array has ended */
    TRY(buffer_flush(writer, &writer->pages, err));
    struct store_contents contents = {.arrays = writer->arrays, .end = writer->written};
    return finish(writer, layout, contents, meta, err);
}

int store_writer_start_copy(store_writer_t *writer) {
    assert(writer->written == 0 && json_object_size(writer->arrays) == 0);
    return writer->fd;
}

int store_writer_finish_copy(store_writer_t *writer, const store_t *copy, json_t *meta,
                             struct error *err) {
    struct store_contents contents = store_contents(copy);
    if (ftruncate(writer->fd, (off_t)contents.end) < 0) return write_failed(writer, err);
    return finish(writer, store_layout(copy), contents, meta, err);
}

int store_writer_commit(store_writer_t *writer, struct error *err) {
    assert(writer->finished);
    if (!temporary_keep_as(writer->path)) return write_failed(writer, err);
    flock(writer->fd, LOCK_SH); /* readers have been waiting for the exclusive lock to end */
    return 0;
}

void store_writer_destroy(store_writer_t **handle) {
    store_writer_t *writer = *handle;
    if (!writer) return;
    if (writer->fd >= 0) {
        temporary_remove();
        close(writer->fd);
    }
    json_decref(writer->arrays);
    array_free(&writer->pieces.waiting);
    array_free(&writer->pages.waiting);
    array_free(&writer->piece_digests);
    free(writer);
    *handle = NULL;
}
