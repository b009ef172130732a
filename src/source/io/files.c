#include "source/io/files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/path.h"

struct walk {
    const struct source_settings *settings;
    struct report *report;
    bool of_split;
    struct array files; /* struct source_file */
    size_t deep_folders;
    struct excerpt deep_folder; /* the last of them */
};

/* The folders above the one being read, to notice a symlink that leads back up. */
struct ancestor {
    const struct ancestor *parent;
    const struct stat *status;
    int64_t depth;
};

bool source_name_skipped(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return name[0] == '.' || name[0] == '_' || fnmatch("dtrain*.cache*", name, 0) == 0 ||
           fnmatch("dval*.cache*", name, 0) == 0;
}

static int add_file(struct walk *walk, const char *path, const struct stat *status,
                    struct error *err) {
    struct source_file file = {strdup(path), *status};
    int rc = file.path ? array_append(&walk->files, &file, sizeof file, err) : error_memory(err);
    if (rc < 0) free(file.path);
    return rc;
}

static int visit(struct walk *walk, const char *path, const struct ancestor *parent,
                 struct error *err);

static int visit_folder(struct walk *walk, const char *path, const struct ancestor *self,
                        struct error *err) {
    for (const struct ancestor *up = self->parent; up; up = up->parent)
        if (up->status->st_ino == self->status->st_ino &&
            up->status->st_dev == self->status->st_dev)
            return 0;
    if (self->depth > walk->settings->max_depth) {
        walk->deep_folder = excerpt(span_of(path));
        if (++walk->deep_folders <= 10)
            report_note(walk->report, LOG_WARNING,
                        "%s: not read, being more than %d folders deep; raise max_depth to read it",
                        path, (int)walk->settings->max_depth);
        return 0;
    }
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, NULL), rc = 0;
    if (count < 0) return error_system(err, "%s: cannot list the folder", path);
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *child;
        if (!rc && !source_name_skipped(entries[i]->d_name)) {
            if (asprintf(&child, "%s%s%s", path, slash, entries[i]->d_name) < 0) {
                rc = error_memory(err);
            } else {
                rc = visit(walk, child, self, err);
                free(child);
            }
        }
        free(entries[i]);
    }
    free(entries);
    return rc;
}

static int visit(struct walk *walk, const char *path, const struct ancestor *parent,
                 struct error *err) {
    struct stat status;
    if (stat(path, &status) < 0)
        return errno == ELOOP && parent ? 0 : error_system(err, "%s: cannot read it", path);
    if (S_ISDIR(status.st_mode))
        return visit_folder(
            walk, path, &(struct ancestor){parent, &status, parent ? parent->depth + 1 : 1}, err);
    if (!S_ISREG(status.st_mode) && (parent || !S_ISFIFO(status.st_mode)))
        return error_set(
            err, -EINVAL,
            "%s: not a regular file; move it away, or if it is a FIFO, name it in 'path'", path);
    if (access(path, R_OK) < 0) return error_system(err, "%s: cannot read it", path);
    return add_file(walk, path, &status, err);
}

static int missing(const char *path, struct error *err) {
    char folder[PATH_MAX];
    if (path[0] == '/' || path[0] == '~' || !getcwd(folder, sizeof folder))
        return error_set(err, -ENOENT, "%s: no such file or folder; check the path", path);
    return error_set(err, -ENOENT, "%s: no such file or folder; relative paths start at %s", path,
                     folder);
}

/* Whether a wildcard stands for a name that a folder walk would skip. */
static bool matched_skipped(const char *pattern, const char *match) {
    char pattern_head[PATH_MAX], match_head[PATH_MAX];
    snprintf(pattern_head, sizeof pattern_head, "%s", pattern);
    snprintf(match_head, sizeof match_head, "%s", match);
    /* From the end, since "~" can stand for several folders. */
    for (char *wild = pattern_head, *real = match_head; strpbrk(wild, "*?[");
         wild = dirname(wild), real = dirname(real))
        if (strpbrk(basename(wild), "*?[") && source_name_skipped(basename(real))) return true;
    return false;
}

static int visit_pattern(struct walk *walk, const char *pattern, struct error *err) {
    glob_t matches;
    int rc =
        glob(pattern, GLOB_TILDE | GLOB_NOSORT, NULL, &matches) == 0 ? 0 : missing(pattern, err);
    for (size_t i = 0; !rc && i < matches.gl_pathc; i++)
        if (!matched_skipped(pattern, matches.gl_pathv[i]))
            rc = visit(walk, matches.gl_pathv[i], NULL, err);
    globfree(&matches);
    return rc;
}

static int by_path(const void *a, const void *b) {
    return strcmp(((const struct source_file *)a)->path, ((const struct source_file *)b)->path);
}

static int add_path(struct walk *walk, const char *path, struct error *err) {
    if (walk->settings->pipe && walk->of_split) {
        char channel[PATH_MAX];
        snprintf(channel, sizeof channel, "%s_0", path);
        return add_file(walk, channel, &(struct stat){.st_mode = S_IFIFO}, err);
    }
    /* A name that exists is never a pattern, whatever brackets it holds. */
    size_t before = walk->files.size;
    bool absent = access(path, F_OK) < 0 && errno == ENOENT;
    TRY(absent ? visit_pattern(walk, path, err) : visit(walk, path, NULL, err));
    size_t count = (walk->files.size - before) / sizeof(struct source_file);
    if (!count && walk->deep_folders)
        return error_set(
            err, -ENOENT,
            "%s: holds no file to read but in folders past max_depth, such as %s; raise that", path,
            walk->deep_folder.text);
    if (!count)
        return error_set(err, -ENOENT,
                         "%s: holds no file to read; names that start with '.' or '_' are skipped",
                         path);
    qsort((char *)walk->files.data + before, count, sizeof(struct source_file), by_path);
    return 0;
}

static bool same_pipe(const struct source_file *a, const struct source_file *b) {
    if (!a->status.st_ino) return strcmp(a->path, b->path) == 0; /* a channel, yet to appear */
    return a->status.st_ino == b->status.st_ino && a->status.st_dev == b->status.st_dev;
}

/* Reading it a second time would wait for ever. */
static int refuse_repeated_pipe(const struct source_files files[FILE_LISTS],
                                const struct source_file *pipe, struct error *err) {
    for (size_t list = 0; list < FILE_LISTS; list++)
        for (size_t i = 0; i < files[list].count; i++)
            if (&files[list].items[i] != pipe && same_pipe(pipe, &files[list].items[i]))
                return error_set(err, -EINVAL,
                                 "%s: this pipe is named twice, but can be read only once; give "
                                 "each path its own, or save the data to a file",
                                 pipe->path);
    return 0;
}

int source_files_list(struct source_files files[FILE_LISTS], const struct source_settings *settings,
                      struct report *report, struct error *err) {
    memset(files, 0, FILE_LISTS * sizeof *files);
    int rc = 0;
    for (size_t list = 0; !rc && list < FILE_LISTS; list++) {
        struct walk walk = {.settings = settings, .report = report, .of_split = list < SPLIT_COUNT};
        for (size_t i = 0; !rc && i < json_array_size(settings->paths[list]); i++) {
            const char *path = json_string_value(json_array_get(settings->paths[list], i));
            rc = add_path(&walk, path, err);
            if (rc == -ENOENT && walk.of_split && list != SPLIT_TRAIN &&
                settings->optional_splits) {
                report_note(report, LOG_INFO, "%s: missing, which optional_splits allows", path);
                rc = 0;
            }
        }
        files[list] =
            (struct source_files){walk.files.data, walk.files.size / sizeof(struct source_file)};
        for (size_t i = 0; !rc && i < files[list].count; i++)
            if (S_ISFIFO(files[list].items[i].status.st_mode))
                rc = refuse_repeated_pipe(files, &files[list].items[i], err);
    }
    return rc;
}

void source_files_free(struct source_files files[FILE_LISTS]) {
    for (size_t list = 0; list < FILE_LISTS; list++) {
        for (size_t i = 0; i < files[list].count; i++) free(files[list].items[i].path);
        free(files[list].items);
        files[list] = (struct source_files){0};
    }
}

struct facts {
    int64_t values[5];
};

static struct facts facts_of(const struct stat *s) {
    return (struct facts){
        {s->st_size, s->st_mtim.tv_sec, s->st_mtim.tv_nsec, s->st_ctim.tv_sec, s->st_ctim.tv_nsec}};
}

struct digest source_files_stamp(const struct source_files files[FILE_LISTS]) {
    struct digest stamp = {0};
    for (size_t list = 0; list < FILE_LISTS; list++) {
        digest_chain(&stamp, &files[list].count, sizeof files[list].count);
        for (size_t i = 0; i < files[list].count; i++) {
            const struct source_file *file = &files[list].items[i];
            digest_chain(&stamp, file->path, strlen(file->path));
            digest_chain(&stamp, facts_of(&file->status).values, sizeof(struct facts));
        }
    }
    return stamp;
}

bool source_file_changed(const struct source_file *file) {
    struct stat now;
    if (S_ISFIFO(file->status.st_mode)) return false;
    return stat(file->path, &now) < 0 ||
           memcmp(facts_of(&now).values, facts_of(&file->status).values, sizeof(struct facts)) != 0;
}

bool source_files_piped(const struct source_files files[FILE_LISTS]) {
    for (size_t list = 0; list < FILE_LISTS; list++)
        for (size_t i = 0; i < files[list].count; i++)
            if (S_ISFIFO(files[list].items[i].status.st_mode)) return true;
    return false;
}
