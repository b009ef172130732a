#include "source/io/megatron_pairs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/strtab.h"
#include "source/io/file_names.h"
#include "source/io/objects/object_glob.h"
#include "source/io/objects/url.h"
#include "source/io/walk.h"

/* Writes stem and the suffixes to out. Returns 1, or 0 if there is no such file. */
static int find_file(struct folders *folders, char out[PATH_MAX], struct span stem,
                     const char *suffix, const char *compression, struct error *err) {
    int size = snprintf(out, PATH_MAX, "%.*s%s%s", (int)stem.size, stem.data, suffix, compression);
    return size < PATH_MAX ? folders_has_file(folders, out, err) : 0;
}

/* Writes the name that the index of a .bin would have. False if path is no .bin. */
static bool name_index(const char *path, char index_path[PATH_MAX]) {
    struct span stem = file_name_without_compression(path);
    return file_name_drop_suffix(&stem, ".bin") &&
           snprintf(index_path, PATH_MAX, "%.*s.idx", (int)stem.size, stem.data) < PATH_MAX;
}

bool megatron_index_beside(const struct source_file *file, char index_path[PATH_MAX]) {
    if (!name_index(file->path, index_path)) return false;
    return source_file_is_object(file) ? file->has_index : access(index_path, F_OK) == 0;
}

bool megatron_is_index(const char *path) {
    if (url_has_scheme(path)) return true;
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode)) return false;
    FILE *file = fopen(path, "re");
    if (!file) return false;
    char magic[sizeof MEGATRON_MAGIC - 1];
    bool is_whole = fread(magic, sizeof magic, 1, file) == 1;
    fclose(file);
    return is_whole && memcmp(magic, MEGATRON_MAGIC, sizeof magic) == 0;
}

int megatron_is_prefix(struct folders *folders, const char *path, char index_path[PATH_MAX],
                       struct error *err) {
    if (url_has_scheme(path)) {
        bool has_name = strlen(path) > url_root_size(path) && *file_name_of(path);
        if (!has_name || strpbrk(path, WILDCARDS)) return 0;
    }
    int is_file = folders_has_file(folders, path, err);
    if (is_file != 0) return MIN(is_file, 0);
    int has_index = find_file(folders, index_path, span_of(path), ".idx", "", err);
    if (has_index <= 0) return has_index;
    int is_folder = folders_has_folder(folders, path, err);
    TRY(is_folder);
    return !is_folder && megatron_is_index(index_path);
}

struct pair {
    char index[PATH_MAX];
    char tokens[PATH_MAX];
};

/* Returns 1, or 0 if the file is no part of a pair. */
static int find_pair(struct folders *folders, const char *path, struct pair *pair,
                     struct error *err) {
    if (name_index(path, pair->index)) {
        snprintf(pair->tokens, sizeof pair->tokens, "%s", path);
        int has_index = folders_has_file(folders, pair->index, err);
        return has_index <= 0 ? has_index : megatron_is_index(pair->index);
    }
    struct span stem = span_of(path);
    if (!file_name_drop_suffix(&stem, ".idx") || !megatron_is_index(path)) return 0;
    snprintf(pair->index, sizeof pair->index, "%s", path);
    int found = find_file(folders, pair->tokens, stem, ".bin", "", err);
    for (const char *const *suffix = compression_suffixes; *suffix && found == 0; suffix++)
        found = find_file(folders, pair->tokens, stem, ".bin", *suffix, err);
    /* An object that is alone may be anything. If it is Megatron's, its reader refuses it. */
    if (found != 0 || url_has_scheme(path)) return found;
    return error_set(err, -EINVAL,
                     "%s: this Megatron index has no .bin file beside it; put the one with the "
                     "same name there",
                     path);
}

struct pairing {
    struct folders *folders;
    struct array files; /* struct source_file: the new list */
    struct strtab seen; /* the pairs in it */
};

/* A pair goes by its folder and its name. Its inode would not do: a download cache links files of
 * the same content to one, and two shards may have the same index. */
static int identify_pair(const char *index_path, char *text, size_t capacity, struct error *err) {
    if (url_has_scheme(index_path)) {
        snprintf(text, capacity, "%s", index_path);
        return 0;
    }
    const char *name = file_name_of(index_path);
    snprintf(text, capacity, "%.*s.", (int)(name - index_path), index_path);
    struct stat folder;
    if (stat(text, &folder) < 0) return error_system(err, "%s: cannot read it", text);
    snprintf(text, capacity, "%ju %ju %s", (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino,
             name);
    return 0;
}

static int remember_pair(struct pairing *pairing, const char *index_path, bool *is_new,
                         struct error *err) {
    char text[PATH_MAX + 64];
    TRY(identify_pair(index_path, text, sizeof text, err));
    size_t known = pairing->seen.count;
    uint32_t number;
    TRY(strtab_intern_one(&pairing->seen, span_of(text), &number, err));
    *is_new = number == known;
    return 0;
}

static int add_copy(struct pairing *pairing, struct source_file file, const char *path,
                    struct error *err) {
    TRY(walk_add_file(&pairing->files, path, &file.status, err));
    struct source_file *added =
        (struct source_file *)((char *)pairing->files.data + pairing->files.size) - 1;
    added->is_named = file.is_named;
    added->is_index = file.is_index;
    added->has_index = file.has_index;
    return 0;
}

static int add_file_or_pair(struct pairing *pairing, struct source_file file, struct error *err) {
    struct pair pair;
    int is_pair = find_pair(pairing->folders, file.path, &pair, err);
    TRY(is_pair);
    if (!is_pair) return add_copy(pairing, file, file.path, err);
    bool is_new;
    TRY(remember_pair(pairing, pair.index, &is_new, err));
    if (!is_new) return 0;
    const char *const paths[] = {pair.tokens, pair.index};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        if (!url_has_scheme(paths[i]) && stat(paths[i], &file.status) < 0)
            return error_system(err, "%s: cannot read it", paths[i]);
        file.is_index = paths[i] == pair.index;
        file.has_index = !file.is_index;
        TRY(add_copy(pairing, file, paths[i], err));
    }
    return 0;
}

int megatron_complete_pairs(struct array *files, struct folders *folders, struct error *err) {
    struct pairing pairing = {.folders = folders};
    struct source_file *listed = files->data;
    int rc = 0;
    for (size_t i = 0; i < files->size / sizeof *listed; i++) {
        if (rc == 0) rc = add_file_or_pair(&pairing, listed[i], err);
        free(listed[i].path);
    }
    strtab_free(&pairing.seen);
    array_free(files);
    *files = pairing.files;
    return rc;
}
