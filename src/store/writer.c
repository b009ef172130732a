#include "store/writer.h"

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

/* Writing in pieces lets the disk work while the next piece is copied. */
enum { WRITE_PIECE = 8 * HUGE_PAGE };

struct store_writer {
    char path[PATH_MAX], temporary[PATH_MAX + sizeof STORE_TEMPORARY_SUFFIX];
    int fd;
    size_t threads;
    size_t start, end;    /* of the array being written, without what is pending */
    struct array pending; /* less than a piece */
    struct array held;    /* the bytes before end that do not fill a huge page */
    struct array digests; /* of its pieces so far */
    json_t *arrays;
    struct digest chains[STORE_ROLES];
};

static int write_failed(const store_writer_t *writer, struct error *err) {
    return error_set(err, -EIO, "cannot write %s: %s; free some space or change cache_dir",
                     writer->temporary, strerror(errno));
}

static int write_at(const store_writer_t *writer, size_t offset, const void *data, size_t size,
                    struct error *err) {
    for (size_t done = 0; done < size;) {
        off_t at = (off_t)(offset + done);
        size_t piece = MIN(size - done, WRITE_PIECE - (size_t)at % WRITE_PIECE);
        ssize_t written = pwrite(writer->fd, (const char *)data + done, piece, at);
        if (written < 0) return write_failed(writer, err);
        sync_file_range(writer->fd, at, written, SYNC_FILE_RANGE_WRITE);
        done += (size_t)written;
    }
    return 0;
}

/* Adds to the file in whole huge pages. The page cache then keeps them as such, where it can, and
 * that spares the random reads of filling most of their TLB misses. */
static int extend(store_writer_t *writer, const void *data, size_t size, struct error *err) {
    struct array *held = &writer->held;
    for (size_t done = 0, step; done < size; done += step, writer->end += step) {
        const char *next = (const char *)data + done;
        if (!held->size && (step = (size - done) / HUGE_PAGE * HUGE_PAGE)) {
            TRY(write_at(writer, writer->end, next, step, err));
            continue;
        }
        TRY(array_append(held, next, step = MIN(size - done, HUGE_PAGE - held->size), err));
        if (held->size < HUGE_PAGE) continue;
        held->size = 0;
        TRY(write_at(writer, writer->end + step - HUGE_PAGE, held->data, HUGE_PAGE, err));
    }
    return 0;
}

/* Fills in zeros up to where the next array starts. */
static int skip_to(store_writer_t *writer, size_t end, struct error *err) {
    static const char zeros[STORE_ALIGNMENT];
    _Static_assert(sizeof(struct store_header) <= sizeof zeros, "the header is skipped too");
    writer->start = align_up(end, STORE_ALIGNMENT);
    return extend(writer, zeros, writer->start - writer->end, err);
}

int store_writer_new(store_writer_t **out, const char *path, size_t threads, struct error *err) {
    store_writer_t *writer = calloc(1, sizeof *writer);
    if (!writer) return error_memory(err);
    snprintf(writer->path, sizeof writer->path, "%s", path);
    snprintf(writer->temporary, sizeof writer->temporary, "%s" STORE_TEMPORARY_SUFFIX, path);
    writer->threads = threads;
    writer->arrays = json_object();
    writer->fd = writer->arrays ? temporary_claim(writer->temporary, err) : error_memory(err);
    int rc = MIN(writer->fd, 0);
    if (!rc && ftruncate(writer->fd, 0) < 0) rc = write_failed(writer, err);
    if (!rc) rc = skip_to(writer, sizeof(struct store_header), err);
    if (rc < 0) store_writer_destroy(&writer);
    *out = writer;
    return rc;
}

static int write_pieces(store_writer_t *writer, const void *data, size_t size, struct error *err) {
    TRY(extend(writer, data, size, err));
    return store_hash_pieces(data, size, writer->threads, &writer->digests, err);
}

int store_writer_append(store_writer_t *writer, const void *data, size_t size, struct error *err) {
    struct array *pending = &writer->pending;
    for (size_t done = 0, step; done < size; done += step) {
        const char *next = (const char *)data + done;
        if (!pending->size && (step = (size - done) / STORE_PIECE * STORE_PIECE)) {
            TRY(write_pieces(writer, next, step, err));
            continue;
        }
        TRY(array_append(pending, next, step = MIN(size - done, STORE_PIECE - pending->size), err));
        if (pending->size < STORE_PIECE) continue;
        pending->size = 0;
        TRY(write_pieces(writer, pending->data, STORE_PIECE, err));
    }
    return 0;
}

int store_writer_add(store_writer_t *writer, const char *group, const char *part,
                     enum store_role role, const void *data, size_t size, struct error *err) {
    TRY(store_writer_append(writer, data, size, err));
    return store_writer_end(writer, group, part, role, err);
}

int store_writer_add_file(store_writer_t *writer, const char *group, const char *part,
                          enum store_role role, FILE *file, struct error *err) {
    char block[1 << 16];
    if (fseek(file, 0, SEEK_SET) < 0) return temporary_scratch_failed(err);
    for (size_t got; (got = fread(block, 1, sizeof block, file));)
        TRY(store_writer_append(writer, block, got, err));
    return ferror(file) ? temporary_scratch_failed(err)
                        : store_writer_end(writer, group, part, role, err);
}

int store_writer_end(store_writer_t *writer, const char *group, const char *part,
                     enum store_role role, struct error *err) {
    char name[STORE_NAME_LIMIT];
    snprintf(name, sizeof name, "%s.%s", group, part);
    TRY(write_pieces(writer, writer->pending.data, writer->pending.size, err));
    struct digest digest = digest_of(writer->digests.data, writer->digests.size);
    size_t offset = writer->start, size = writer->end - offset;
    writer->pending.size = writer->digests.size = 0;
    TRY(skip_to(writer, writer->end, err));
    digest_chain(&writer->chains[role], name, strlen(name));
    digest_chain(&writer->chains[role], &digest, sizeof digest);
    json_t *entry =
        json_pack("[IIs]", (json_int_t)offset, (json_int_t)size, digest_hex(digest).text);
    return json_object_set_new(writer->arrays, name, entry) < 0 ? error_memory(err) : 0;
}

struct digest store_writer_fingerprint(const store_writer_t *writer, enum store_role role,
                                       const char *kind) {
    struct digest fingerprint = writer->chains[role];
    digest_chain(&fingerprint, kind, strlen(kind));
    return fingerprint;
}

int store_writer_finish(store_writer_t *writer, json_t *meta, struct error *err) {
    json_t *directory = json_pack("{sOsO}", "arrays", writer->arrays, "meta", meta);
    char *text = json_dumps(directory, JSON_COMPACT);
    json_decref(directory);
    if (!text) return error_memory(err);
    struct store_header header = {.version = STORE_VERSION,
                                  .directory_offset = writer->end,
                                  .directory_size = strlen(text),
                                  .directory_digest = digest_of(text, strlen(text))};
    memcpy(header.magic, STORE_MAGIC, sizeof header.magic);
    int rc = extend(writer, text, header.directory_size, err);
    free(text);
    TRY(rc);
    TRY(write_at(writer, writer->end - writer->held.size, writer->held.data, writer->held.size,
                 err));
    TRY(write_at(writer, 0, &header, sizeof header, err));
    return fsync(writer->fd) < 0 ? write_failed(writer, err) : 0;
}

int store_writer_commit(store_writer_t *writer, struct error *err) {
    if (!temporary_keep_as(writer->path)) return write_failed(writer, err);
    flock(writer->fd, LOCK_SH); /* readers wait for this */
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
    array_free(&writer->pending);
    array_free(&writer->held);
    array_free(&writer->digests);
    free(writer);
    *handle = NULL;
}
