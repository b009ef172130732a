#include "source/io/files.h"

#include <assert.h>
#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/path.h"

#define WILDCARDS "*?["

enum { DEEP_FOLDERS_SHOWN = 10 };

/* The search for the files of one list. */
struct walk {
    const struct source_settings *settings;
    struct report *report;
    enum { LIST_TRAIN, LIST_OTHER_SPLIT, LIST_NOT_A_SPLIT } list_type;
    struct array files;       /* struct source_file */
    size_t deep_folder_count; /* folders that were not read because of max_depth */
    struct excerpt last_deep_folder;
};

/* A folder that is being read. The chain of parents reveals a symlink that leads back up. */
struct folder {
    const struct folder *parent; /* NULL for a folder that a path names */
    const struct stat *status;
    int64_t depth; /* from 1 */
};

static size_t file_count(const struct walk *walk) {
    return walk->files.size / sizeof(struct source_file);
}

static bool is_pipe(const struct source_file *file) {
    return S_ISFIFO(file->status.st_mode);
}

static bool same_inode(const struct stat *a, const struct stat *b) {
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

bool source_name_skipped(const char *path) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return name[0] == '.' || name[0] == '_' || fnmatch("dtrain*.cache*", name, 0) == 0 ||
           fnmatch("dval*.cache*", name, 0) == 0;
}

static int add_file(struct walk *walk, const char *path, const struct stat *status,
                    struct error *err) {
    struct source_file file = {.path = strdup(path), .status = *status};
    if (!file.path) return error_memory(err);
    int rc = array_append(&walk->files, &file, sizeof file, err);
    if (rc < 0) free(file.path);
    return rc;
}

static bool is_its_own_ancestor(const struct folder *folder) {
    for (const struct folder *above = folder->parent; above; above = above->parent)
        if (same_inode(above->status, folder->status)) return true;
    return false;
}

static void skip_deep_folder(struct walk *walk, const char *path) {
    walk->last_deep_folder = excerpt(span_of(path));
    walk->deep_folder_count++;
    if (walk->deep_folder_count <= DEEP_FOLDERS_SHOWN)
        report_note(walk->report, LOG_WARNING,
                    "%s: not read, being more than %d folders deep; raise max_depth to read it",
                    path, (int)walk->settings->max_depth);
}

static int visit(struct walk *walk, const char *path, const struct folder *parent,
                 struct error *err);

static int visit_entry(struct walk *walk, const char *folder_path, const struct folder *folder,
                       const char *name, struct error *err) {
    if (source_name_skipped(name)) return 0;
    const char *slash = folder_path[strlen(folder_path) - 1] == '/' ? "" : "/";
    char *path;
    if (asprintf(&path, "%s%s%s", folder_path, slash, name) < 0) return error_memory(err);
    int rc = visit(walk, path, folder, err);
    free(path);
    return rc;
}

static int visit_folder(struct walk *walk, const char *path, const struct folder *folder,
                        struct error *err) {
    if (is_its_own_ancestor(folder)) return 0;
    if (folder->depth > walk->settings->max_depth) {
        skip_deep_folder(walk, path);
        return 0;
    }
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, NULL);
    if (count < 0) return error_system(err, "%s: cannot list the folder", path);
    int rc = 0;
    for (int i = 0; i < count; i++) {
        if (rc == 0) rc = visit_entry(walk, path, folder, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    return rc;
}

/* Adds the file at path, or the files below it. parent is NULL if the config names this path. */
static int visit(struct walk *walk, const char *path, const struct folder *parent,
                 struct error *err) {
    struct stat status;
    if (stat(path, &status) < 0) {
        if (errno == ELOOP && parent) return 0; /* a circle of symlinks holds no data */
        return error_system(err, "%s: cannot read it", path);
    }
    if (S_ISDIR(status.st_mode)) {
        struct folder folder = {
            .parent = parent, .status = &status, .depth = parent ? parent->depth + 1 : 1};
        return visit_folder(walk, path, &folder, err);
    }
    /* A stray FIFO in a folder may have no writer, and reading it would then wait for ever. */
    bool is_named_pipe = S_ISFIFO(status.st_mode) && !parent;
    if (!S_ISREG(status.st_mode) && !is_named_pipe)
        return error_set(
            err, -EINVAL,
            "%s: not a regular file; move it away, or if it is a FIFO, name it in 'path'", path);
    if (access(path, R_OK) < 0) return error_system(err, "%s: cannot read it", path);
    return add_file(walk, path, &status, err);
}

static int explain_missing(const char *path, struct error *err) {
    char folder[PATH_MAX];
    if (path[0] == '/' || path[0] == '~' || !getcwd(folder, sizeof folder))
        return error_set(err, -ENOENT, "%s: no such file or folder; check the path", path);
    return error_set(err, -ENOENT, "%s: no such file or folder; relative paths start at %s", path,
                     folder);
}

/* Whether a wildcard in the pattern matched a name that would be skipped in a folder. */
static bool wildcard_matched_skipped_name(const char *pattern, const char *match) {
    char pattern_copy[PATH_MAX], match_copy[PATH_MAX];
    snprintf(pattern_copy, sizeof pattern_copy, "%s", pattern);
    snprintf(match_copy, sizeof match_copy, "%s", match);
    /* The names are paired from the end, since a leading "~" can stand for several folders. */
    char *pattern_left = pattern_copy;
    char *match_left = match_copy;
    while (strpbrk(pattern_left, WILDCARDS)) {
        if (strpbrk(basename(pattern_left), WILDCARDS) && source_name_skipped(basename(match_left)))
            return true;
        pattern_left = dirname(pattern_left);
        match_left = dirname(match_left);
    }
    return false;
}

static int visit_pattern(struct walk *walk, const char *pattern, struct error *err) {
    glob_t matches;
    int rc = 0;
    if (glob(pattern, GLOB_TILDE | GLOB_NOSORT, NULL, &matches) != 0)
        rc = explain_missing(pattern, err);
    for (size_t i = 0; rc == 0 && i < matches.gl_pathc; i++) {
        const char *match = matches.gl_pathv[i];
        if (!wildcard_matched_skipped_name(pattern, match)) rc = visit(walk, match, NULL, err);
    }
    globfree(&matches);
    return rc;
}

static int explain_no_files(const struct walk *walk, const char *path, struct error *err) {
    if (walk->deep_folder_count)
        return error_set(
            err, -ENOENT,
            "%s: holds no file to read but in folders past max_depth, such as %s; raise that", path,
            walk->last_deep_folder.text);
    return error_set(err, -ENOENT,
                     "%s: holds no file to read; names that start with '.' or '_' are skipped",
                     path);
}

static int compare_paths(const void *left, const void *right) {
    const struct source_file *a = left;
    const struct source_file *b = right;
    return strcmp(a->path, b->path);
}

/* Adds the FIFO of a SageMaker channel, which need not exist yet. */
static int add_channel(struct walk *walk, const char *path, struct error *err) {
    char fifo_path[PATH_MAX];
    snprintf(fifo_path, sizeof fifo_path, "%s_0", path);
    struct stat status = {.st_mode = S_IFIFO};
    return add_file(walk, fifo_path, &status, err);
}

/* Adds the files of one path from the config. -ENOENT if it has none. */
static int add_path(struct walk *walk, const char *path, struct error *err) {
    if (walk->settings->pipe && walk->list_type != LIST_NOT_A_SPLIT)
        return add_channel(walk, path, err);
    size_t first = file_count(walk);
    /* A name that exists is never a pattern, whatever brackets it holds. */
    if (access(path, F_OK) < 0 && errno == ENOENT)
        TRY(visit_pattern(walk, path, err));
    else
        TRY(visit(walk, path, NULL, err));
    size_t added = file_count(walk) - first;
    if (!added) return explain_no_files(walk, path, err);
    struct source_file *files = walk->files.data;
    qsort(files + first, added, sizeof *files, compare_paths);
    return 0;
}

static int add_paths(struct walk *walk, const json_t *paths, struct error *err) {
    bool optional = walk->settings->optional_splits && walk->list_type == LIST_OTHER_SPLIT;
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        int rc = add_path(walk, path, err);
        if (rc == -ENOENT && optional)
            report_note(walk->report, LOG_INFO, "%s: missing, which optional_splits allows", path);
        else if (rc < 0)
            return rc;
    }
    return 0;
}

static bool same_pipe(const struct source_file *pipe, const struct source_file *other) {
    bool still_to_appear = !pipe->status.st_ino;
    if (still_to_appear) return strcmp(pipe->path, other->path) == 0;
    return same_inode(&pipe->status, &other->status);
}

/* Reading a pipe for a second time would wait for ever. */
static int check_pipe_named_once(const struct source_files files[FILE_LISTS],
                                 const struct source_file *pipe, struct error *err) {
    assert(is_pipe(pipe));
    for (size_t list = 0; list < FILE_LISTS; list++) {
        for (size_t i = 0; i < files[list].count; i++) {
            const struct source_file *other = &files[list].items[i];
            if (other != pipe && same_pipe(pipe, other))
                return error_set(err, -EINVAL,
                                 "%s: this pipe is named twice, but can be read only once; give "
                                 "each path its own, or save the data to a file",
                                 pipe->path);
        }
    }
    return 0;
}

int source_files_list(struct source_files files[FILE_LISTS], const struct source_settings *settings,
                      struct report *report, struct error *err) {
    memset(files, 0, FILE_LISTS * sizeof *files);
    for (size_t list = 0; list < FILE_LISTS; list++) {
        struct walk walk = {.settings = settings, .report = report, .list_type = LIST_OTHER_SPLIT};
        if (list == SPLIT_TRAIN) walk.list_type = LIST_TRAIN;
        if (list >= SPLIT_COUNT) walk.list_type = LIST_NOT_A_SPLIT;
        int rc = add_paths(&walk, settings->paths[list], err);
        files[list] = (struct source_files){.items = walk.files.data, .count = file_count(&walk)};
        if (rc < 0) return rc;
        for (size_t i = 0; i < files[list].count; i++) {
            const struct source_file *file = &files[list].items[i];
            if (is_pipe(file)) TRY(check_pipe_named_once(files, file, err));
        }
    }
    return 0;
}

void source_files_free(struct source_files files[FILE_LISTS]) {
    for (size_t list = 0; list < FILE_LISTS; list++) {
        for (size_t i = 0; i < files[list].count; i++) free(files[list].items[i].path);
        free(files[list].items);
        files[list] = (struct source_files){0};
    }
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

struct digest source_files_stamp(const struct source_files files[FILE_LISTS]) {
    struct digest stamp = {0};
    for (size_t list = 0; list < FILE_LISTS; list++) {
        digest_chain(&stamp, &files[list].count, sizeof files[list].count);
        for (size_t i = 0; i < files[list].count; i++) {
            const struct source_file *file = &files[list].items[i];
            struct change_marks marks = change_marks_of(&file->status);
            digest_chain(&stamp, file->path, strlen(file->path));
            digest_chain(&stamp, &marks, sizeof marks);
        }
    }
    return stamp;
}

bool source_file_changed(const struct source_file *file) {
    if (is_pipe(file)) return false;
    struct stat status;
    if (stat(file->path, &status) < 0) return true;
    struct change_marks listed = change_marks_of(&file->status);
    struct change_marks now = change_marks_of(&status);
    return memcmp(&listed, &now, sizeof now) != 0;
}

bool source_files_piped(const struct source_files files[FILE_LISTS]) {
    for (size_t list = 0; list < FILE_LISTS; list++)
        for (size_t i = 0; i < files[list].count; i++)
            if (is_pipe(&files[list].items[i])) return true;
    return false;
}
