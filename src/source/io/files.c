#include "source/io/files.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "source/io/megatron_pairs.h"
#include "source/io/parts.h"
#include "source/io/walk.h"

/* One list of files, while it is being made. */
struct listing {
    const struct source_settings *settings;
    struct report *report;
    const json_t *paths;
    size_t list;        /* its index among the FILE_LISTS */
    struct array files; /* struct source_file */
};

static size_t file_count(const struct listing *listing) {
    return listing->files.size / sizeof(struct source_file);
}

static bool is_pipe(const struct source_file *file) {
    return S_ISFIFO(file->status.st_mode);
}

/* Adds the FIFO of a SageMaker channel, which need not exist yet. */
static int add_channel(struct listing *listing, const char *path, struct error *err) {
    char fifo_path[PATH_MAX];
    snprintf(fifo_path, sizeof fifo_path, "%s_0", path);
    struct stat status = {.st_mode = S_IFIFO};
    return walk_add_file(&listing->files, fifo_path, &status, err);
}

/* Whether path is the name of the file itself. The walk has written out a leading "~". */
static bool names_file(const char *path, const struct source_file *file) {
    char resolved[PATH_MAX];
    struct error too_long;
    if (path[0] == '~' && path_resolve(resolved, ".", path, &too_long) == 0) path = resolved;
    return is_pipe(file) || strcmp(path, file->path) == 0;
}

/* Adds the files of one path from the config. -ENOENT if it has none. */
static int add_path(struct listing *listing, const char *path, struct error *err) {
    size_t first = file_count(listing);
    if (listing->settings->pipe && listing->list < SPLIT_COUNT)
        TRY(add_channel(listing, path, err));
    else
        TRY(walk_path(&listing->files, path, listing->settings, listing->report, err));
    struct source_files added = {.items = (struct source_file *)listing->files.data + first,
                                 .count = file_count(listing) - first};
    added.items[0].is_named = added.count == 1 && names_file(path, &added.items[0]);
    int rc = parts_choose(&added, listing->settings, listing->report, err);
    listing->files.size = (first + added.count) * sizeof *added.items;
    return rc;
}

static int add_paths(struct listing *listing, struct error *err) {
    const json_t *paths = listing->paths;
    bool is_optional = listing->settings->optional_splits && listing->list != SPLIT_TRAIN &&
                       listing->list < SPLIT_COUNT;
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        char index_path[PATH_MAX];
        int rc = add_path(listing, megatron_resolve_prefix(path, index_path), err);
        if (rc == -ENOENT && is_optional)
            report_note(listing->report, LOG_INFO, "%s: missing, which optional_splits allows",
                        path);
        else if (rc < 0)
            return rc;
    }
    return megatron_complete_pairs(&listing->files, err);
}

static bool same_pipe(const struct source_file *pipe, const struct source_file *other) {
    bool still_to_appear = !pipe->status.st_ino;
    if (still_to_appear) return strcmp(pipe->path, other->path) == 0;
    return path_same_file(&pipe->status, &other->status);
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
        const struct source_settings *side_table = settings->side_tables[list];
        struct listing listing = {.settings = side_table ? side_table : settings,
                                  .paths = settings->paths[list],
                                  .report = report,
                                  .list = list};
        int rc = add_paths(&listing, err);
        files[list] =
            (struct source_files){.items = listing.files.data, .count = file_count(&listing)};
        if (rc < 0) return rc;
        for (size_t i = 0; i < files[list].count; i++) {
            const struct source_file *file = &files[list].items[i];
            if (is_pipe(file)) TRY(check_pipe_named_once(files, file, err));
        }
    }
    return parts_separate_splits(files, report, err);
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
