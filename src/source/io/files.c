#include "source/io/files.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/parallel.h"
#include "base/path.h"
#include "source/io/data_files.h"
#include "source/io/megatron_pairs.h"
#include "source/io/objects/url.h"
#include "source/io/walk.h"

/* One list of files, while it is being made. */
struct listing {
    const struct source_settings *settings;
    struct folders *folders;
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
    if (url_has_scheme(path))
        return error_set(err, -EINVAL,
                         "pipe: true is for a FIFO on this machine; remove it to read a URL");
    char fifo_path[PATH_MAX];
    if (snprintf(fifo_path, sizeof fifo_path, "%s_0", path) >= PATH_MAX)
        return error_set(err, -EINVAL, "the path '%s' is too long", excerpt(span_of(path)).text);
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
        TRY(walk_path(&listing->files, path, listing->settings, listing->folders, listing->report,
                      err));
    struct source_files added = {.items = (struct source_file *)listing->files.data + first,
                                 .count = file_count(listing) - first};
    added.items[0].is_named = added.count == 1 && names_file(path, &added.items[0]);
    int rc = data_files_choose(&added, listing->settings, listing->folders, listing->report, err);
    listing->files.size = (first + added.count) * sizeof *added.items;
    return rc;
}

/* Like add_path, but Megatron's name for a pair of files stands for those. */
static int add_path_or_prefix(struct listing *listing, const char *path, struct error *err) {
    char index_path[PATH_MAX];
    int is_prefix = megatron_is_prefix(listing->folders, path, index_path, err);
    TRY(is_prefix);
    return add_path(listing, is_prefix ? index_path : path, err);
}

static int add_paths(struct listing *listing, struct error *err) {
    const json_t *paths = listing->paths;
    bool is_optional = listing->settings->optional_splits && listing->list != SPLIT_TRAIN &&
                       listing->list < SPLIT_COUNT;
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        TRY(url_check_spelling(path, err));
        if (url_has_scheme(path)) TRY(url_check_root(path, err));
        int rc = add_path_or_prefix(listing, path, err);
        if (rc == -ENOENT && is_optional)
            report_note(listing->report, LOG_INFO, "%s: missing, which optional_splits allows",
                        path);
        else if (rc < 0)
            return rc;
    }
    return megatron_complete_pairs(&listing->files, listing->folders, err);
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

static int find_files(struct source_files files[FILE_LISTS], const struct source_settings *settings,
                      struct folders *folders, struct report *report, struct error *err) {
    for (size_t list = 0; list < FILE_LISTS; list++) {
        const struct source_settings *side_table = settings->side_tables[list];
        struct listing listing = {.settings = side_table ? side_table : settings,
                                  .paths = settings->paths[list],
                                  .folders = folders,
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
    return data_files_separate_splits(files, report, err);
}

/* A parallel_fn over a struct source_files. A store's listing has no ETags, as Arrow gives it. */
static int describe_objects(void *context, size_t worker, size_t begin, size_t end,
                            struct error *err) {
    (void)worker;
    const struct source_files *files = context;
    for (struct source_file *file = files->items + begin; file < files->items + end; file++) {
        if (!source_file_is_object(file)) continue;
        int rc = object_store_describe(file->path, &file->version, err);
        if (rc < 0) {
            error_prefix(err, "%s: ", file->path);
            return rc;
        }
        file->status.st_size = (off_t)file->version.size_bytes;
    }
    return 0;
}

static int check_unchanged(void *context, size_t worker, size_t begin, size_t end,
                           struct error *err) {
    (void)worker;
    const struct source_files *files = context;
    for (size_t i = begin; i < end; i++) TRY(source_file_check_unchanged(&files->items[i], err));
    return 0;
}

/* Runs body on all files. Each object costs a request, so those go several at a time. */
static int for_all_files(const struct source_files files[FILE_LISTS], parallel_fn *body,
                         struct error *err) {
    for (size_t list = 0; list < FILE_LISTS; list++) {
        struct source_files some = files[list];
        size_t objects = 0;
        for (size_t i = 0; i < some.count; i++) objects += source_file_is_object(&some.items[i]);
        if (objects > 1)
            TRY(parallel_for(MIN(objects, OBJECT_CONNECTIONS), some.count, 1, body, &some, err));
        else if (some.count)
            TRY(body(&some, 0, 0, some.count, err));
    }
    return 0;
}

int source_files_list(struct source_files files[FILE_LISTS], const struct source_settings *settings,
                      struct report *report, struct error *err) {
    memset(files, 0, FILE_LISTS * sizeof *files);
    struct folders folders = {0};
    int rc = find_files(files, settings, &folders, report, err);
    folders_free(&folders);
    TRY(rc);
    return for_all_files(files, describe_objects, err);
}

int source_files_check_unchanged(const struct source_files files[FILE_LISTS], struct error *err) {
    return for_all_files(files, check_unchanged, err);
}

void source_files_free(struct source_files files[FILE_LISTS]) {
    for (size_t list = 0; list < FILE_LISTS; list++) {
        for (size_t i = 0; i < files[list].count; i++) free(files[list].items[i].path);
        free(files[list].items);
        files[list] = (struct source_files){0};
    }
}

struct digest source_files_stamp(const struct source_files files[FILE_LISTS]) {
    struct digest stamp = {0};
    for (size_t list = 0; list < FILE_LISTS; list++) {
        digest_chain(&stamp, &files[list].count, sizeof files[list].count);
        for (size_t i = 0; i < files[list].count; i++)
            source_file_add_to_stamp(&files[list].items[i], &stamp);
    }
    return stamp;
}

bool source_files_piped(const struct source_files files[FILE_LISTS]) {
    for (size_t list = 0; list < FILE_LISTS; list++)
        for (size_t i = 0; i < files[list].count; i++)
            if (is_pipe(&files[list].items[i])) return true;
    return false;
}
