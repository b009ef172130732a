#include "ctl/export/staging.h"

#include <assert.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"

struct file_path {
    char text[PATH_MAX + 128];
};

static struct file_path path_in(const char *folder, const char *name) {
    struct file_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static bool has_mark(const char *folder, struct staging_mark mark) {
    char start[256] = "";
    FILE *in = fopen(path_in(folder, mark.file_name).text, "re");
    if (!in) return false;
    bool found = fread(start, 1, sizeof start - 1, in) && strstr(start, mark.text);
    fclose(in);
    return found;
}

/* "out/." cannot be the target of a rename, and its dirname is not the parent of "out". */
static void strip_trailing_dots(char *path) {
    size_t length = strlen(path);
    while (length > 2 && strcmp(path + length - 2, "/.") == 0) {
        length -= 2;
        path[length] = '\0';
    }
}

/* Cuts the last name off a path. "." and "/" stay as they are. */
static void go_to_parent(char *path) {
    const char *parent = dirname(path);
    memmove(path, parent, strlen(parent) + 1);
}

/* The hidden folder has to be on the file system of the output folder, for rename to work. So it
 * goes in the nearest folder that exists, and the missing ones are made only at the end. */
static int make_hidden_folder(struct staging *staging, struct error *err) {
    char *parent = staging->nearest_folder;
    memcpy(parent, staging->folder, sizeof staging->folder);
    while (access(parent, F_OK) < 0 && errno == ENOENT && strcmp(parent, ".") != 0)
        go_to_parent(parent);

    char hidden[sizeof staging->hidden];
    snprintf(hidden, sizeof hidden, "%s/.feederctl-XXXXXX", parent);
    if (!mkdtemp(hidden)) return error_system(err, "cannot write in %s", parent);
    memcpy(staging->hidden, hidden, sizeof hidden);

    /* mkdtemp makes a private folder, but this one may become the output folder. The umask can be
     * read only by setting it. */
    mode_t mask = umask(0);
    umask(mask);
    chmod(hidden, 0777 & ~mask);
    return 0;
}

int staging_init(struct staging *staging, const char *folder, struct staging_mark mark,
                 struct error *err) {
    *staging = (struct staging){0};
    TRY(path_resolve(staging->folder, ".", folder, err));
    strip_trailing_dots(staging->folder);
    staging->may_replace = has_mark(staging->folder, mark);
    struct stat status;
    staging->folder_existed = stat(staging->folder, &status) == 0;
    if (staging->folder_existed && !S_ISDIR(status.st_mode))
        return error_set(err, -EINVAL, "%s is not a folder; give --out another path", folder);
    return make_hidden_folder(staging, err);
}

/* The error for the file last added, by errno. */
static int write_failed(const struct staging *staging, struct error *err) {
    assert(staging->count > 0);
    return error_set(err, -EIO, "cannot write %s: %s; nothing was exported",
                     path_in(staging->folder, staging->names[staging->count - 1]).text,
                     strerror(errno));
}

int staging_check(const struct staging *staging, struct error *err) {
    return ferror(staging->file) ? write_failed(staging, err) : 0;
}

/* Syncs and closes staging->file, if one is open. */
static int finish_file(struct staging *staging, struct error *err) {
    FILE *file = staging->file;
    if (!file) return 0;
    staging->file = NULL;
    int rc = 0;
    if (fflush(file) != 0 || ferror(file) || fsync(fileno(file)) < 0)
        rc = write_failed(staging, err);
    if (fclose(file) != 0 && rc == 0) rc = write_failed(staging, err);
    return rc;
}

int staging_check_absent(const struct staging *staging, const char *name, struct error *err) {
    struct file_path path = path_in(staging->folder, name);
    if (access(path.text, F_OK) < 0) return 0;
    return error_set(err, -EINVAL,
                     "%s exists, and would not match this export, which has no such file; remove "
                     "it, or give --out another folder",
                     path.text);
}

int staging_add(struct staging *staging, const char *name, struct error *err) {
    TRY(finish_file(staging, err));
    assert(staging->count < STAGING_FILE_LIMIT);
    assert(strlen(name) < sizeof *staging->names);
    snprintf(staging->names[staging->count], sizeof *staging->names, "%s", name);
    staging->count++;

    struct stat status;
    struct file_path target = path_in(staging->folder, name);
    bool exists = lstat(target.text, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return error_set(err, -EINVAL, "%s is a folder; move it away", target.text);
    if (exists && !staging->may_replace)
        return error_set(
            err, -EINVAL,
            "%s exists, and is not from an earlier export; move it away, or give --out "
            "another folder",
            target.text);
    staging->file = fopen(path_in(staging->hidden, name).text, "we");
    return staging->file ? 0 : write_failed(staging, err);
}

static int commit_new_folder(const struct staging *staging, struct error *err) {
    char parent[PATH_MAX];
    memcpy(parent, staging->folder, sizeof parent);
    go_to_parent(parent);
    int rc = path_make_folder(parent, 0777, err);
    if (rc == 0 && rename(staging->hidden, staging->folder) < 0)
        rc = error_system(err, "cannot create the folder %s", staging->folder);
    for (; rc < 0 && strlen(parent) > strlen(staging->nearest_folder); go_to_parent(parent))
        rmdir(parent);
    return rc;
}

int staging_commit(struct staging *staging, struct error *err) {
    TRY(finish_file(staging, err));
    if (!staging->folder_existed) return commit_new_folder(staging, err);
    for (size_t i = 0; i < staging->count; i++) {
        struct file_path target = path_in(staging->folder, staging->names[i]);
        if (rename(path_in(staging->hidden, staging->names[i]).text, target.text) < 0)
            return error_system(err, "cannot replace %s", target.text);
    }
    return 0;
}

void staging_free(struct staging *staging) {
    if (staging->file) fclose(staging->file);
    if (!staging->hidden[0]) return;
    for (size_t i = 0; i < staging->count; i++)
        unlink(path_in(staging->hidden, staging->names[i]).text);
    rmdir(staging->hidden);
}
