#include "store/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "store/layout.h"

struct store {
    int fd;
    char *base;
    size_t size;
    json_t *directory;
};

static int damaged(struct error *err, const char *cause) {
    return error_set(err, -EBADMSG, "%s", cause);
}

static int map_file(store_t *store, const char *path, struct error *err) {
    int fd = store->fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT) return error_set(err, -ENOENT, "it does not exist");
    if (fd < 0) return error_system(err, "cannot open it");
    while (flock(fd, LOCK_SH) < 0 && errno == EINTR) continue;
    struct stat status;
    int rc = fstat(fd, &status) < 0 ? error_system(err, "cannot read its size") : 0;
    if (!rc && (size_t)status.st_size < sizeof(struct store_header))
        rc = damaged(err, "it is cut short");
    void *base = rc ? MAP_FAILED : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    if (!rc && base == MAP_FAILED) rc = error_system(err, "cannot map it");
    TRY(rc);
    store->base = base;
    store->size = (size_t)status.st_size;
    return 0;
}

static struct span extent_of(const store_t *store, const json_t *entry) {
    uint64_t offset = (uint64_t)json_integer_value(json_array_get(entry, 0));
    uint64_t size = (uint64_t)json_integer_value(json_array_get(entry, 1));
    if (!entry || offset % STORE_ALIGNMENT || offset > store->size || size > store->size - offset)
        return (struct span){0};
    return (struct span){store->base + offset, size};
}

static int read_directory(store_t *store, struct error *err) {
    const struct store_header *header = (const void *)store->base;
    if (memcmp(header->magic, STORE_MAGIC, sizeof header->magic) != 0)
        return damaged(err, "it is not an index file");
    if (header->version != STORE_VERSION) return damaged(err, "it has another format version");
    if (header->directory_offset > store->size ||
        header->directory_size != store->size - header->directory_offset)
        return damaged(err, "its size is wrong");
    const char *text = store->base + header->directory_offset;
    struct digest digest = digest_of(text, header->directory_size);
    if (memcmp(&digest, &header->directory_digest, sizeof digest) != 0)
        return damaged(err, "its directory fails its checksum");
    store->directory = json_loadb(text, header->directory_size, 0, NULL);
    return store->directory ? 0 : damaged(err, "its directory cannot be read");
}

int store_open(store_t **out, const char *path, struct error *err) {
    store_t *store = *out = calloc(1, sizeof *store);
    if (!store) return error_memory(err);
    int rc = map_file(store, path, err);
    if (!rc) rc = read_directory(store, err);
    if (rc < 0) store_close(&store);
    *out = store;
    return rc;
}

int store_verify(const store_t *store, size_t threads, struct error *err) {
    const char *name;
    json_t *entry;
    madvise(store->base, store->size, MADV_HUGEPAGE); /* so that it enters the page cache as such */
    json_object_foreach (json_object_get(store->directory, "arrays"), name, entry) {
        struct span extent = extent_of(store, entry);
        const char *expected = json_string_value(json_array_get(entry, 2));
        struct array pieces = {0};
        int rc = store_hash_pieces(extent.data, extent.size, threads, &pieces, err);
        struct digest digest = digest_of(pieces.data, pieces.size);
        array_free(&pieces);
        TRY(rc);
        if (!extent.data || !expected || strcmp(digest_hex(digest).text, expected) != 0)
            return error_set(err, -EBADMSG, "its array %s fails its checksum", name);
    }
    return 0;
}

void store_mark_used(const store_t *store, double seconds_ago) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t ns = now.tv_sec * 1000000000 + now.tv_nsec - (int64_t)(seconds_ago * 1e9);
    futimens(store->fd,
             (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {ns / 1000000000, ns % 1000000000}});
}

void store_close(store_t **handle) {
    store_t *store = *handle;
    if (!store) return;
    if (store->base) munmap(store->base, store->size);
    if (store->fd >= 0) close(store->fd);
    json_decref(store->directory);
    free(store);
    *handle = NULL;
}

const json_t *store_meta(const store_t *store) {
    return json_object_get(store->directory, "meta");
}

const void *store_array(const store_t *store, const char *group, const char *part, size_t *size) {
    char name[STORE_NAME_LIMIT];
    snprintf(name, sizeof name, "%s.%s", group, part);
    struct span extent =
        extent_of(store, json_object_get(json_object_get(store->directory, "arrays"), name));
    if (size) *size = extent.size;
    return extent.data;
}
