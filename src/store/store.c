#include "store/store.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapped.h"
#include "base/path.h"
#include "store/layout.h"
#include "store/seal.h"

struct store {
    int fd;
    char *base;
    size_t size;
    struct file_id id;
    struct store_header header; /* a copy */
    json_t *directory;
    bool has_lease;
    atomic_bool damaged;
};

static int damaged(struct error *err, const char *cause) {
    return error_set(err, -EBADMSG, "%s", cause);
}

static int map_file(store_t *store, struct error *err) {
    struct stat status;
    if (fstat(store->fd, &status) < 0) return error_system(err, "cannot read its size");
    size_t size = (size_t)status.st_size;
    if (size < sizeof(struct store_header)) return damaged(err, "it is cut short");
    void *base = mmap(NULL, size, PROT_READ, MAP_SHARED, store->fd, 0);
    if (base == MAP_FAILED) return error_system(err, "cannot map it");
    store->base = base;
    store->size = size;
    store->id = (struct file_id){status.st_dev, status.st_ino};
    return 0;
}

/* The bytes of the array that a directory entry describes. Their data is NULL if there is no entry,
 * or if it points outside the file. */
static struct span bytes_of(const store_t *store, const json_t *entry) {
    uint64_t offset = (uint64_t)json_integer_value(json_array_get(entry, STORE_ENTRY_OFFSET));
    uint64_t size = (uint64_t)json_integer_value(json_array_get(entry, STORE_ENTRY_SIZE));
    if (!entry || offset % STORE_ALIGNMENT || offset > store->size || size > store->size - offset)
        return (struct span){0};
    return (struct span){store->base + offset, size};
}

/* The header and the directory are not read through the mapping, which could raise SIGBUS. */
static int read_at(const store_t *store, size_t offset, void *out, size_t size, struct error *err) {
    ssize_t got = pread(store->fd, out, size, (off_t)offset);
    if (got < 0) return error_system(err, "cannot read it");
    return (size_t)got == size ? 0 : damaged(err, "it is cut short");
}

static int read_header(store_t *store, struct error *err) {
    struct store_header *header = &store->header;
    TRY(read_at(store, 0, header, sizeof *header, err));
    if (memcmp(header->magic, STORE_MAGIC, sizeof header->magic) != 0)
        return damaged(err, "it is not an index file");
    if (header->version != STORE_VERSION)
        return damaged(err, header->version > STORE_VERSION ? "it is from a later feederd"
                                                            : "it has another format version");
    if (header->directory_offset >= store->size ||
        header->directory_size != store->size - header->directory_offset)
        return damaged(err, "its size is wrong, as when it is cut short");
    return 0;
}

static int parse_directory(store_t *store, const char *text, struct error *err) {
    const struct store_header *header = &store->header;
    struct digest digest = digest_of(text, header->directory_size);
    if (memcmp(&digest, &header->directory_digest, sizeof digest) != 0)
        return damaged(err, "its directory fails its checksum");
    store->directory = json_loadb(text, header->directory_size, 0, NULL);
    return store->directory ? 0 : damaged(err, "its directory cannot be read");
}

static int read_directory(store_t *store, struct error *err) {
    const struct store_header *header = &store->header;
    char *text = malloc(header->directory_size);
    if (!text) return error_memory(err);
    int rc = read_at(store, header->directory_offset, text, header->directory_size, err);
    if (!rc) rc = parse_directory(store, text, err);
    free(text);
    return rc;
}

/* Takes ownership of fd, which is negative if it could not be opened. */
static int open_file(store_t **out, int fd, struct error *err) {
    *out = NULL;
    if (fd < 0 && errno == ENOENT) return error_set(err, -ENOENT, "it does not exist");
    if (fd < 0) return error_system(err, "cannot open it");
    store_t *store = calloc(1, sizeof *store);
    if (!store) {
        close(fd);
        return error_memory(err);
    }
    store->fd = fd;
    int rc = map_file(store, err);
    if (!rc) rc = read_header(store, err);
    if (!rc) rc = read_directory(store, err);
    if (rc < 0) store_close(&store);
    *out = store;
    return rc;
}

int store_open(store_t **store, const char *path, struct error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && flock(fd, LOCK_SH) < 0 && errno == EINTR) continue;
    return open_file(store, fd, err);
}

int store_open_descriptor(store_t **store, int fd, struct error *err) {
    return open_file(store, fcntl(fd, F_DUPFD_CLOEXEC, 0), err);
}

static int verify_array(const store_t *store, const char *name, const json_t *entry, size_t threads,
                        struct error *err) {
    struct span bytes = bytes_of(store, entry);
    struct array pieces = {0};
    int rc = store_hash_pieces(bytes.data, bytes.size, threads, &pieces, err);
    struct digest digest = digest_of(pieces.data, pieces.size);
    array_free(&pieces);
    TRY(rc);
    const char *expected = json_string_value(json_array_get(entry, STORE_ENTRY_DIGEST));
    if (bytes.data && expected && strcmp(digest_hex(digest).text, expected) == 0) return 0;
    return error_set(err, -EBADMSG, "its array %s fails its checksum", name);
}

/* A file that was replaced has another header. One that was cut short has lost the brace that ends
 * its directory. */
static void check_both_ends(void *context) {
    store_t *store = context;
    bool same_header = memcmp(store->base, &store->header, sizeof store->header) == 0;
    if (!same_header || store->base[store->size - 1] != '}') store_mark_damaged(store);
}

static bool try_reading(store_t *store, void (*read)(void *context), void *context) {
    if (store_is_damaged(store)) return false;
    if (!mapped_try((struct span){store->base, store->size}, read, context))
        store_mark_damaged(store);
    return !store_is_damaged(store);
}

bool store_read(store_t *store, void (*read)(void *context), void *context) {
    return try_reading(store, check_both_ends, store) && try_reading(store, read, context) &&
           try_reading(store, check_both_ends, store);
}

bool store_is_damaged(const store_t *store) {
    return atomic_load(&store->damaged);
}

void store_mark_damaged(store_t *store) {
    atomic_store(&store->damaged, true);
}

bool store_take_lease(store_t *store) {
    if (path_is_on_network(store->fd)) return true; /* there, a refusal need not mean a writer */
    store->has_lease = fcntl(store->fd, F_SETSIG, STORE_LEASE_SIGNAL) == 0 &&
                       fcntl(store->fd, F_SETLEASE, F_RDLCK) == 0;
    return store->has_lease || errno != EAGAIN;
}

void store_check_lease(store_t *store) {
    if (store->has_lease && fcntl(store->fd, F_GETLEASE) != F_RDLCK) store_mark_damaged(store);
}

struct file_id store_file_id(const store_t *store) {
    return store->id;
}

struct store_file store_file(const store_t *store) {
    return (struct store_file){store->fd, store->base, store->size};
}

bool store_is_deleted(const store_t *store) {
    struct stat status;
    return fstat(store->fd, &status) == 0 && status.st_nlink == 0;
}

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* since Linux 6.1, but the C library may not know it yet */
#endif

/* Each page is unmapped again, so that this process's resident memory does not grow with the file.
 */
void store_use_huge_pages(const store_t *store) {
    for (size_t at = 0; at + HUGE_PAGE <= store->size; at += HUGE_PAGE) {
        madvise(store->base + at, HUGE_PAGE, MADV_COLLAPSE);
        madvise(store->base + at, HUGE_PAGE, MADV_DONTNEED);
    }
}

int store_verify(const store_t *store, size_t threads, struct error *err) {
    /* This is the first read of a cold file, so ask for it to be cached in huge pages. */
    madvise(store->base, store->size, MADV_HUGEPAGE);
    const char *name;
    json_t *entry;
    json_object_foreach (json_object_get(store->directory, "arrays"), name, entry)
        TRY(verify_array(store, name, entry, threads, err));
    return 0;
}

void store_mark_used(const store_t *store, double seconds_ago) {
    seal_keeping_touch(store->fd, seconds_ago);
}

bool store_is_sealed(const store_t *store) {
    return seal_is_intact(store->fd);
}

void store_set_sealed(const store_t *store, bool sealed) {
    seal_set(store->fd, 0, sealed);
}

uint64_t store_size(const store_t *store) {
    return store->size;
}

struct store_contents store_contents(const store_t *store) {
    return (struct store_contents){.arrays = json_object_get(store->directory, "arrays"),
                                   .end = store->header.directory_offset};
}

void store_close(store_t **handle) {
    store_t *store = *handle;
    if (!store) return;
    if (store->base) munmap(store->base, store->size);
    close(store->fd);
    json_decref(store->directory);
    free(store);
    *handle = NULL;
}

const json_t *store_meta(const store_t *store) {
    return json_object_get(store->directory, "meta");
}

uint32_t store_layout(const store_t *store) {
    return store->header.layout;
}

static const json_t *find_entry(const store_t *store, const char *group, const char *part) {
    char name[STORE_NAME_LIMIT];
    snprintf(name, sizeof name, "%s.%s", group, part);
    return json_object_get(json_object_get(store->directory, "arrays"), name);
}

static struct span find_array(const store_t *store, const char *group, const char *part) {
    return bytes_of(store, find_entry(store, group, part));
}

const char *store_checksum(const store_t *store, const char *group, const char *part) {
    const json_t *entry = find_entry(store, group, part);
    const char *checksum = json_string_value(json_array_get(entry, STORE_ENTRY_DIGEST));
    return checksum ? checksum : "";
}

bool store_has(const store_t *store, const char *group, const char *part) {
    return find_array(store, group, part).data != NULL;
}

uint64_t store_count(const store_t *store, const char *group, const char *part, size_t item_size) {
    assert(item_size > 0);
    return find_array(store, group, part).size / item_size;
}

#define REBUILD_REMEDY "; remove the dataset's files from cache_dir, so that it is indexed again"

int store_get(const store_t *store, const char *group, const char *part, void *items,
              size_t item_size, uint64_t count, struct error *err) {
    assert(item_size > 0);
    struct span bytes = find_array(store, group, part);
    if (!bytes.data)
        return error_set(err, -EBADMSG, "the index lacks its array %s.%s" REBUILD_REMEDY, group,
                         part);
    if (bytes.size % item_size || bytes.size / item_size != count)
        return error_set(err, -EBADMSG,
                         "the index's array %s.%s has %zu bytes, and should have %" PRIu64
                         " items of %zu" REBUILD_REMEDY,
                         group, part, bytes.size, count, item_size);
    memcpy(items, &bytes.data, sizeof bytes.data);
    return 0;
}
