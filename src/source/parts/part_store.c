#include "source/parts/part_store.h"

#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"
#include "base/temporary.h"
#include "source/io/location.h"
#include "source/io/objects/url.h"

#define PART_SUFFIX ".part"
#define UNFINISHED_SUFFIX ".part.tmp"

int part_store_init(struct part_store *store, struct error *err) {
    *store = (struct part_store){.names = json_array(), .lock = PTHREAD_MUTEX_INITIALIZER};
    return store->names ? 0 : error_memory(err);
}

void part_store_free(struct part_store *store) {
    json_decref(store->names);
    array_free(&store->own_files);
    strtab_free(&store->objects);
}

static int add_object(void *context, const char *name, uint64_t size_bytes, struct error *err) {
    (void)size_bytes;
    uint32_t number;
    return strtab_intern_one(context, span_of(name), &number, err);
}

int part_store_prepare(struct part_store *store, struct error *err) {
    if (!location_is_url(store->location)) return path_make_folder(store->location, 0777, err);
    /* A name that is joined to the URL follows one slash, however many the URL ends in. */
    char prefix[PATH_MAX];
    TRY(location_join(prefix, store->location, "", err));
    prefix[strlen(prefix) - 1] = '\0';
    TRY(url_check_root(prefix, err));
    int rc = object_store_list(prefix, false, add_object, &store->objects, err);
    if (rc == 0 || rc == -ENOENT) return 0;
    error_prefix(err, "%s: ", store->location);
    return rc;
}

void part_store_depend_on(struct part_store *store, const void *data, size_t size) {
    if (store) digest_chain(&store->key, data, size);
}

/* Shards */

struct sized_file {
    const struct source_file *file;
    size_t place; /* among the files of all splits */
};

static int compare_largest_first(const void *left, const void *right) {
    const struct sized_file *a = left;
    const struct sized_file *b = right;
    off_t a_size = a->file->status.st_size;
    off_t b_size = b->file->status.st_size;
    if (a_size != b_size) return a_size < b_size ? 1 : -1;
    return (a->place > b->place) - (a->place < b->place);
}

static int compare_addresses(const void *left, const void *right) {
    uintptr_t a = (uintptr_t) * (const struct source_file *const *)left;
    uintptr_t b = (uintptr_t) * (const struct source_file *const *)right;
    return (a > b) - (a < b);
}

/* Files are dealt out from the largest down, to the shards in turn and then back again. */
static uint32_t shard_of(size_t rank, uint32_t shards) {
    uint32_t seat = (uint32_t)(rank % shards);
    return rank / shards % 2 ? shards - 1 - seat : seat;
}

int part_store_take_shard(struct part_store *store, const struct source_files *splits,
                          size_t split_count, uint32_t shard, uint32_t shards, struct error *err) {
    assert(shard < shards);
    store->is_shard = true;
    size_t most = 0;
    for (size_t split = 0; split < split_count; split++) most += splits[split].count;
    TRY(array_reserve(&store->own_files, most * sizeof(void *), err));
    struct sized_file *files = array_zeroed(most, sizeof *files);
    if (!files) return error_memory(err);
    size_t count = 0;
    for (size_t split = 0; split < split_count; split++) {
        for (size_t i = 0; i < splits[split].count; i++) {
            if (splits[split].items[i].is_index) continue;
            files[count] = (struct sized_file){&splits[split].items[i], count};
            count++;
        }
    }
    qsort(files, count, sizeof *files, compare_largest_first);

    const struct source_file **own = store->own_files.data;
    size_t own_count = 0;
    for (size_t rank = 0; rank < count; rank++)
        if (shard_of(rank, shards) == shard) own[own_count++] = files[rank].file;
    free(files);
    qsort(own, own_count, sizeof(void *), compare_addresses);
    store->own_files.size = own_count * sizeof(void *);
    return 0;
}

bool part_store_owns(const struct part_store *store, const struct source_file *file) {
    assert(store->is_shard);
    size_t count = store->own_files.size / sizeof(void *);
    return bsearch(&file, store->own_files.data, count, sizeof(void *), compare_addresses) != NULL;
}

/* Files */

struct part_name {
    char text[sizeof(struct digest_text) + sizeof UNFINISHED_SUFFIX];
};

static struct part_name name_of(const struct part *part, const char *suffix) {
    struct part_name name;
    snprintf(name.text, sizeof name.text, "%s%s", digest_hex(part->key).text, suffix);
    return name;
}

static int locate(const struct part_store *store, const struct part *part, const char *suffix,
                  char out[PATH_MAX], struct error *err) {
    return location_join(out, store->location, name_of(part, suffix).text, err);
}

bool part_store_has(const struct part_store *store, const struct part *part) {
    struct part_name name = name_of(part, PART_SUFFIX);
    if (location_is_url(store->location))
        return strtab_find_one(&store->objects, span_of(name.text)) != STRTAB_ABSENT;
    char path[PATH_MAX];
    struct error too_long;
    return locate(store, part, PART_SUFFIX, path, &too_long) == 0 && access(path, F_OK) == 0;
}

static int explain_absence(struct error *err) {
    return error_set(err, -ENOENT, "there is no such part");
}

/* A part at a URL is read from, and written to, a file without a name. */
static int open_scratch_file(const struct part_store *store, struct part *part, struct error *err) {
    FILE *file = temporary_scratch(store->scratch_folder);
    if (!file) return temporary_scratch_failed(err);
    part->fd = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
    int rc = part->fd < 0 ? temporary_scratch_failed(err) : 0;
    fclose(file);
    return rc;
}

static int open_file(const struct part_store *store, struct part *part, struct error *err) {
    char path[PATH_MAX];
    TRY(locate(store, part, PART_SUFFIX, path, err));
    if (location_is_url(path)) {
        if (!part_store_has(store, part)) return explain_absence(err);
        TRY(open_scratch_file(store, part, err));
        struct digest stamp;
        int rc = location_fetch(path, part->fd, &stamp, err);
        /* Another process has just put the same part there again. */
        return rc == -ESTALE ? explain_absence(err) : rc;
    }
    part->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (part->fd < 0)
        return error_set(err, errno == ENOENT ? -ENOENT : -EBADMSG, "cannot open it: %s",
                         strerror(errno));
    if (store->is_cache) futimens(part->fd, NULL); /* a sweep removes the parts that are old */
    return 0;
}

int part_store_open(struct part_store *store, struct part *part, json_t **summary,
                    struct error *err) {
    assert(part->fd < 0);
    *summary = NULL;
    int rc = open_file(store, part, err);
    if (!rc) rc = part_open(part, summary, err);
    if (rc < 0) part_close(part);
    return rc;
}

int part_store_find(struct part_store *store, struct part *part, struct error *err) {
    if (location_is_url(store->location))
        return part_store_has(store, part) ? 0 : explain_absence(err);
    json_t *summary;
    TRY(part_store_open(store, part, &summary, err));
    json_decref(summary);
    part_close(part);
    return 0;
}

int part_store_list(struct part_store *store, const struct part *part, struct error *err) {
    json_t *name = json_string(name_of(part, PART_SUFFIX).text);
    return json_array_append_new(store->names, name) < 0 ? error_memory(err) : 0;
}

void part_store_note_damage(struct part_store *store, const struct part *part, const char *path,
                            const struct error *cause) {
    store->damaged_count++;
    if (store->damaged_count > 1) return;
    store->damage = *cause;
    error_prefix(&store->damage, "%s, of %s: ", name_of(part, PART_SUFFIX).text, path);
}

int part_store_create(const struct part_store *store, struct part *part, struct error *err) {
    assert(part->fd < 0);
    if (location_is_url(store->location)) return open_scratch_file(store, part, err);
    char path[PATH_MAX];
    TRY(locate(store, part, UNFINISHED_SUFFIX, path, err));
    int fd = path_lock(path, err);
    TRY(fd);
    part->fd = fd;
    /* A killed process may have left some bytes. A file that has none is not truncated, since ext4
     * would then write it out as soon as it is closed. */
    if (lseek(fd, 0, SEEK_END) != 0 && ftruncate(fd, 0) < 0)
        return error_system(err, "cannot empty %s", path);
    return 0;
}

static int put_in_place(const struct part_store *store, const struct part *part,
                        struct error *err) {
    char path[PATH_MAX];
    TRY(locate(store, part, PART_SUFFIX, path, err));
    char unfinished[PATH_MAX];
    if (location_is_url(path)) {
        snprintf(unfinished, sizeof unfinished, "/proc/self/fd/%d", part->fd);
        return location_put(unfinished, path, err);
    }
    TRY(locate(store, part, UNFINISHED_SUFFIX, unfinished, err));
    return rename(unfinished, path) == 0 ? 0 : error_system(err, "cannot create %s", path);
}

int part_store_keep(const struct part_store *store, struct part *part, struct error *err) {
    assert(part->fd >= 0);
    int rc = put_in_place(store, part, err);
    if (rc < 0) part_store_discard(store, part);
    part_close(part);
    return rc;
}

void part_store_discard(const struct part_store *store, struct part *part) {
    char path[PATH_MAX];
    struct error too_long;
    bool has_name = part->fd >= 0 && !location_is_url(store->location);
    /* The name is ours only while the file is open, and so locked. */
    if (has_name && locate(store, part, UNFINISHED_SUFFIX, path, &too_long) == 0) unlink(path);
    part_close(part);
}

void part_store_note_write_fault(struct part_store *store, const char *path,
                                 const struct error *cause) {
    pthread_mutex_lock(&store->lock);
    if (!store->write_fault.code) {
        store->write_fault = *cause;
        error_prefix(&store->write_fault, "the part of %s cannot be kept in %s: ", path,
                     store->location);
    }
    pthread_mutex_unlock(&store->lock);
}
