#include "source/io/location.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/array.h"
#include "base/path.h"
#include "base/temporary.h"
#include "source/io/objects/object_reader.h"
#include "source/io/objects/url.h"
#include "source/io/source_file.h"

enum { COPY_BYTES = HUGE_PAGE };

bool location_is_url(const char *location) {
    return url_has_scheme(location);
}

static int copy_text(char out[PATH_MAX], struct span folder, const char *name, struct error *err) {
    const char *slash = folder.size ? "/" : "";
    int size = snprintf(out, PATH_MAX, "%.*s%s%s", (int)folder.size, folder.data, slash, name);
    if (size < PATH_MAX) return 0;
    return error_set(err, -EINVAL, "the path '%s' is too long", excerpt(span_of(out)).text);
}

/* A store takes ".." for a name like any other. */
static int join_url(char out[PATH_MAX], const char *url, const char *name, struct error *err) {
    size_t root_size = url_root_size(url);
    struct span folder = span_of(url);
    while (folder.size > root_size && url[folder.size - 1] == '/') folder.size--;
    for (; strncmp(name, "../", 3) == 0; name += 3) {
        if (folder.size == root_size)
            return error_set(err, -ENOENT, "%s: nothing lies above a bucket", url);
        folder.size = (size_t)((const char *)memrchr(url, '/', folder.size) - url);
    }
    return copy_text(out, folder, name, err);
}

int location_join(char out[PATH_MAX], const char *folder, const char *name, struct error *err) {
    TRY(url_check_spelling(folder, err));
    TRY(url_check_spelling(name, err));
    if (location_is_url(name)) return copy_text(out, span_of(""), name, err);
    if (location_is_url(folder)) return join_url(out, folder, name, err);
    return path_resolve(out, folder, name, err);
}

/* Checks a URL, or writes out the "~/" of a path. */
static int resolve(char out[PATH_MAX], const char *location, struct error *err) {
    if (strncmp(location, "~/", 2) == 0) return path_resolve(out, ".", location, err);
    if (location_is_url(location)) {
        TRY(url_check_spelling(location, err));
        TRY(url_check_root(location, err));
    }
    return copy_text(out, span_of(""), location, err);
}

/* Puts the location in front of an error, and returns rc. */
static int locate(int rc, const char *location, struct error *err) {
    if (rc < 0) error_prefix(err, "%s: ", location);
    return rc;
}

static int fail_to_open(struct error *err) {
    if (errno != ENOENT) return error_system(err, "cannot open it");
    return error_set(err, -ENOENT, "cannot open it: %s", strerror(ENOENT));
}

/* Returns a descriptor. O_NONBLOCK keeps a FIFO from stopping us before it is refused. */
static int open_regular_file(const char *path, struct stat *status, struct error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return fail_to_open(err);
    if (fstat(fd, status) == 0 && S_ISREG(status->st_mode)) return fd;
    close(fd);
    return error_set(err, -EINVAL, "this is not a regular file; check the path");
}

static int refuse_folder(const char *path, struct error *err) {
    return error_set(err, -EINVAL, "%s: this is a folder; name one file in it", path);
}

int location_stamp(const char *location, struct digest *stamp, struct error *err) {
    char path[PATH_MAX];
    TRY(resolve(path, location, err));
    struct source_file file = {.path = path};
    if (path[strlen(path) - 1] == '/') return refuse_folder(path, err);
    if (location_is_url(path))
        TRY(locate(object_store_describe(path, &file.version, err), path, err));
    else if (stat(path, &file.status) < 0)
        return locate(fail_to_open(err), path, err);
    if (S_ISDIR(file.status.st_mode)) return refuse_folder(path, err);
    *stamp = source_file_stamp(&file);
    return 0;
}

static int write_all(int fd, struct span bytes, struct error *err) {
    while (bytes.size) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.size));
        if (written < 0) return error_system(err, "cannot write the copy");
        bytes.data += written;
        bytes.size -= (size_t)written;
    }
    return 0;
}

/* before is the status of from. Its ctime may change meanwhile, as a newer file takes its name. */
static int copy_file(int from, const struct stat *before, int to, struct error *err) {
    char *buffer = malloc(COPY_BYTES);
    if (!buffer) return error_memory(err);
    int rc = 0;
    for (ssize_t size = 1; rc == 0 && size > 0;) {
        size = TEMP_FAILURE_RETRY(read(from, buffer, COPY_BYTES));
        rc = size < 0 ? error_system(err, "cannot read it")
                      : write_all(to, (struct span){buffer, (size_t)size}, err);
    }
    free(buffer);
    TRY(rc);
    struct stat after;
    bool is_same = fstat(from, &after) == 0 && after.st_size == before->st_size &&
                   memcmp(&after.st_mtim, &before->st_mtim, sizeof after.st_mtim) == 0;
    return is_same ? 0 : error_set(err, -ESTALE, CHANGED_WHILE_READ);
}

static int fetch_file(struct source_file *file, int to, struct error *err) {
    int from = open_regular_file(file->path, &file->status, err);
    TRY(from);
    int rc = copy_file(from, &file->status, to, err);
    close(from);
    return rc;
}

static int fetch_object(struct source_file *file, int to, struct error *err) {
    TRY(object_store_describe(file->path, &file->version, err));
    object_reader_t *reader;
    int rc = object_reader_open(&reader, file->path, file->version.size_bytes, NULL, err);
    for (struct span bytes = {.size = 1}; rc == 0 && bytes.size > 0;) {
        rc = object_reader_next(reader, OBJECT_RANGE_BYTES, &bytes, err);
        if (rc == 0) rc = write_all(to, bytes, err);
    }
    object_reader_close(&reader);
    if (rc == 0) return object_store_check_version(file->path, &file->version, err);
    return source_file_is_to_blame(file, err) ? err->code : rc;
}

int location_fetch(const char *location, int fd, struct digest *stamp, struct error *err) {
    char path[PATH_MAX];
    TRY(resolve(path, location, err));
    struct source_file file = {.path = path};
    int rc = location_is_url(path) ? fetch_object(&file, fd, err) : fetch_file(&file, fd, err);
    *stamp = source_file_stamp(&file);
    return locate(rc, path, err);
}

static FILE *open_in_memory(void) {
    int fd = memfd_create("feederd-object", MFD_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (fd >= 0 && !file) close(fd);
    return file;
}

int location_open(FILE **file, const char *location, const char *scratch_folder,
                  struct error *err) {
    if (!location_is_url(location)) {
        *file = fopen(location, "re");
        return *file ? 0 : locate(fail_to_open(err), location, err);
    }
    *file = scratch_folder ? temporary_scratch(scratch_folder) : open_in_memory();
    if (!*file) return temporary_scratch_failed(err);
    struct digest stamp;
    int rc = location_fetch(location, fileno(*file), &stamp, err);
    if (rc == 0 && fseeko(*file, 0, SEEK_SET) < 0) rc = temporary_scratch_failed(err);
    if (rc == 0) return 0;
    fclose(*file);
    *file = NULL;
    return rc;
}

/* The copy has a hidden name until it is complete. That name is random, since several machines may
 * write the same file in a shared folder. */
static int put_file(int from, const struct stat *status, const char *path, struct error *err) {
    char path_copy[PATH_MAX];
    snprintf(path_copy, sizeof path_copy, "%s", path);
    const char *folder = dirname(path_copy);
    TRY(path_make_folder(folder, 0777, err));
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) < 0) return error_system(err, "cannot name the copy");
    char name[64], partial[PATH_MAX];
    snprintf(name, sizeof name, ".feederd-%016" PRIx64 ".partial", number);
    TRY(path_resolve(partial, folder, name, err));

    int to = temporary_claim(partial, err);
    TRY(to);
    int rc = copy_file(from, status, to, err);
    if (rc == 0 && fsync(to) < 0) rc = error_system(err, "cannot write the copy");
    if (rc == 0 && !temporary_keep_as(path)) rc = error_system(err, "cannot name the copy");
    temporary_remove();
    close(to);
    return rc;
}

static int ignore_name(void *context, const char *name, uint64_t size_bytes, struct error *err) {
    (void)context;
    (void)name;
    (void)size_bytes;
    (void)err;
    return 0;
}

/* Whoever may write to a prefix need not be allowed to list it, so a refusal proves nothing. */
static int check_prefix(const char *url, struct error *err) {
    char unused[PATH_MAX];
    TRY(join_url(unused, url, ".feederd-check", err));
    int rc = object_store_list(unused, false, ignore_name, NULL, err);
    return rc == -ENOENT || rc == -EACCES ? 0 : rc;
}

int location_check_folder(const char *folder, struct error *err) {
    char path[PATH_MAX];
    TRY(resolve(path, folder, err));
    if (location_is_url(path)) return locate(check_prefix(path, err), path, err);
    TRY(path_make_folder(path, 0777, err));
    char inside[PATH_MAX]; /* which a file that is no folder lacks */
    TRY(copy_text(inside, span_of(path), ".", err));
    return access(inside, W_OK) == 0 ? 0 : error_system(err, "cannot write to the folder %s", path);
}

int location_put(const char *file, const char *location, struct error *err) {
    char path[PATH_MAX];
    TRY(resolve(path, location, err));
    struct stat status;
    int from = open_regular_file(file, &status, err);
    if (from < 0) return locate(from, file, err);
    int rc = location_is_url(path) ? object_store_put(path, from, (uint64_t)status.st_size, err)
                                   : put_file(from, &status, path, err);
    close(from);
    return locate(rc, path, err);
}
