#include "source/io/source_file.h"

#include "source/io/objects/url.h"

bool source_file_is_object(const struct source_file *file) {
    return url_has_scheme(file->path);
}

/* The parts of a file's status that change when its content does. The stamp hashes these bytes, so
 * a change to the layout makes every cached index look out of date. */
struct change_marks {
    int64_t size_bytes;
    int64_t mtime_s, mtime_ns;
    int64_t ctime_s, ctime_ns;
};

static struct change_marks change_marks_of(const struct stat *status) {
    return (struct change_marks){
        .size_bytes = status->st_size,
        .mtime_s = status->st_mtim.tv_sec,
        .mtime_ns = status->st_mtim.tv_nsec,
        .ctime_s = status->st_ctim.tv_sec,
        .ctime_ns = status->st_ctim.tv_nsec,
    };
}

struct digest source_file_stamp(const struct source_file *file) {
    if (source_file_is_object(file)) return file->version.content;
    struct change_marks marks = change_marks_of(&file->status);
    return digest_of(&marks, sizeof marks);
}

void source_file_add_to_stamp(const struct source_file *file, struct digest *stamp) {
    digest_chain(stamp, file->path, strlen(file->path));
    if (source_file_is_object(file)) {
        digest_chain(stamp, &file->version.content, sizeof file->version.content);
    } else {
        struct change_marks marks = change_marks_of(&file->status);
        digest_chain(stamp, &marks, sizeof marks);
    }
}

static bool local_file_changed(const struct source_file *file) {
    if (S_ISFIFO(file->status.st_mode)) return false;
    struct stat status;
    if (stat(file->path, &status) < 0) return true;
    struct change_marks listed = change_marks_of(&file->status);
    struct change_marks now = change_marks_of(&status);
    return memcmp(&listed, &now, sizeof now) != 0;
}

int source_file_check_unchanged(const struct source_file *file, struct error *err) {
    int rc = 0;
    if (source_file_is_object(file))
        rc = object_store_check_version(file->path, &file->version, err);
    else if (local_file_changed(file))
        rc = error_set(err, -ESTALE, CHANGED_WHILE_READ);
    if (rc < 0) error_prefix(err, "%s: ", file->path);
    return rc;
}

bool source_file_changed(const struct source_file *file) {
    struct error cause;
    return source_file_check_unchanged(file, &cause) < 0;
}

bool source_file_is_to_blame(const struct source_file *file, struct error *err) {
    if (!source_file_is_object(file)) return false;
    if (err->code == -EHOSTUNREACH) return true;
    struct error change;
    if (object_store_check_version(file->path, &file->version, &change) == -ESTALE) *err = change;
    return err->code == -ESTALE || err->code == -EACCES || err->code == -EREMOTEIO;
}
