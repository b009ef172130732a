#include "source/io/walk.h"

#include <dirent.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "source/io/file_names.h"
#include "source/io/objects/object_glob.h"
#include "source/io/objects/url.h"

enum { DEEP_FOLDERS_SHOWN = 10 };

/* The search for the files of one path. */
struct walk {
    const struct source_settings *settings;
    struct folders *folders;
    struct report *report;
    struct array *files;      /* struct source_file */
    size_t deep_folder_count; /* folders that were not read because of max_depth */
    struct excerpt last_deep_folder;
};

/* A folder that is being read. The chain of parents reveals a symlink that leads back up. */
struct folder {
    const struct folder *parent; /* NULL for a folder that a path names */
    const struct stat *status;
    int64_t depth; /* from 1 */
};

int walk_add_file(struct array *files, const char *path, const struct stat *status,
                  struct error *err) {
    struct source_file file = {.path = strdup(path), .status = *status};
    if (!file.path) return error_memory(err);
    int rc = array_append(files, &file, sizeof file, err);
    if (rc < 0) free(file.path);
    return rc;
}

static bool is_its_own_ancestor(const struct folder *folder) {
    for (const struct folder *above = folder->parent; above; above = above->parent)
        if (path_same_file(above->status, folder->status)) return true;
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
    if (file_name_is_hidden(name)) return 0;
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
    return walk_add_file(walk->files, path, &status, err);
}

static int explain_missing(const char *path, struct error *err) {
    if (strchr(path, '$'))
        return error_set(
            err, -ENOENT,
            "%s: no such file or folder; if that is a variable, write it as ${NAME} or "
            "${NAME:-DEFAULT}, and set it in the daemon's environment",
            path);
    if (url_has_scheme(path))
        return error_set(err, -ENOENT,
                         "%s: no such object or prefix; check the URL, and write the start of a "
                         "name as NAME*",
                         path);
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
        if (strpbrk(basename(pattern_left), WILDCARDS) && file_name_is_hidden(basename(match_left)))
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

static int add_object(struct walk *walk, const char *url, struct error *err) {
    return walk_add_file(walk->files, url, &(struct stat){.st_mode = S_IFREG}, err);
}

/* depth is 1 for a folder that a URL names. */
static int visit_prefix(struct walk *walk, const char *url, int64_t depth, struct error *err) {
    if (depth > walk->settings->max_depth) {
        skip_deep_folder(walk, url);
        return 0;
    }
    json_t *entries;
    TRY(folders_list(walk->folders, url, true, &entries, err));
    for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at)) {
        const char *entry = json_object_iter_key(at);
        struct span name = span_of(entry);
        bool is_folder = file_name_drop_suffix(&name, "/");
        char below[PATH_MAX];
        snprintf(below, sizeof below, "%s/%.*s", url, (int)name.size, name.data);
        if (file_name_is_hidden(below) || object_marks_folder(entries, entry)) continue;
        if (!name.size)
            return error_set(err, -EINVAL,
                             "%s/: Arrow cannot read keys with two slashes in a row; rename them",
                             below);
        TRY(is_folder ? visit_prefix(walk, below, depth + 1, err) : add_object(walk, below, err));
    }
    return 0;
}

static int visit_url(struct walk *walk, const char *url, struct error *err) {
    struct object_matches matches;
    int rc = object_glob(&matches, walk->folders, url, err);
    if (rc == 0 && !json_array_size(matches.objects) && !json_array_size(matches.folders))
        rc = explain_missing(url, err);
    for (size_t i = 0; rc == 0 && i < json_array_size(matches.objects); i++)
        rc = add_object(walk, json_string_value(json_array_get(matches.objects, i)), err);
    for (size_t i = 0; rc == 0 && i < json_array_size(matches.folders); i++)
        rc = visit_prefix(walk, json_string_value(json_array_get(matches.folders, i)), 1, err);
    object_matches_free(&matches);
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

int walk_path(struct array *files, const char *path, const struct source_settings *settings,
              struct folders *folders, struct report *report, struct error *err) {
    struct walk walk = {.settings = settings, .folders = folders, .report = report, .files = files};
    size_t size_before = files->size;
    if (url_has_scheme(path)) TRY(visit_url(&walk, path, err));
    /* A name that exists is never a pattern, whatever brackets it holds. */
    else if (access(path, F_OK) < 0 && errno == ENOENT)
        TRY(visit_pattern(&walk, path, err));
    else
        TRY(visit(&walk, path, NULL, err));
    return files->size > size_before ? 0 : explain_no_files(&walk, path, err);
}
