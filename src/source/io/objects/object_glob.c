#include "source/io/objects/object_glob.h"

#include <fnmatch.h>
#include <limits.h>

#include "source/io/file_names.h"
#include "source/io/objects/object_store.h"
#include "source/io/objects/url.h"

bool object_marks_folder(const json_t *entries, const char *name) {
    if (json_integer_value(json_object_get(entries, name)) != 0) return false;
    struct span stem = span_of(name);
    if (file_name_drop_suffix(&stem, "_$folder$")) return true;
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%s/", name);
    return json_object_get(entries, folder) != NULL;
}

static int add_url(json_t *urls, const char *url, struct error *err) {
    return json_array_append_new(urls, json_string_nocheck(url)) < 0 ? error_memory(err) : 0;
}

/* Adds the entries of a listed folder that match one name of a glob. */
static int match_entries(struct object_matches *matches, json_t *entries, const char *folder,
                         const char *pattern, struct error *err) {
    for (void *at = json_object_iter(entries); at; at = json_object_iter_next(entries, at)) {
        const char *entry = json_object_iter_key(at);
        struct span name = span_of(entry);
        bool is_folder = file_name_drop_suffix(&name, "/");
        char url[PATH_MAX];
        snprintf(url, sizeof url, "%s/%.*s", folder, (int)name.size, name.data);
        if (fnmatch(pattern, file_name_of(url), 0) != 0) continue;
        if (strpbrk(pattern, WILDCARDS) && file_name_is_hidden(url)) continue;
        if (object_marks_folder(entries, entry)) continue;
        TRY(add_url(is_folder ? matches->folders : matches->objects, url, err));
    }
    return 0;
}

/* Replaces the matches by those of the next name in the glob, within the folders among them. */
static int match_next_name(struct object_matches *matches, struct folders *folders,
                           const char *pattern, struct error *err) {
    json_t *parents = matches->folders;
    matches->folders = json_array();
    json_array_clear(matches->objects);
    int rc = matches->folders ? folders_list_all(folders, parents, false, err) : error_memory(err);
    for (size_t i = 0; rc == 0 && i < json_array_size(parents); i++) {
        const char *parent = json_string_value(json_array_get(parents, i));
        json_t *entries;
        rc = folders_list(folders, parent, false, &entries, err);
        if (rc == 0) rc = match_entries(matches, entries, parent, pattern, err);
    }
    json_decref(parents);
    return rc;
}

/* This cuts url into its names. */
static int match_glob(struct object_matches *matches, struct folders *folders, char *url,
                      struct error *err) {
    char *fixed_end = memrchr(url, '/', strcspn(url, WILDCARDS));
    *fixed_end = '\0';
    TRY(add_url(matches->folders, url, err));
    char *rest;
    for (const char *name = strtok_r(fixed_end + 1, "/", &rest); name;
         name = strtok_r(NULL, "/", &rest))
        TRY(match_next_name(matches, folders, name, err));
    return folders_list_all(folders, matches->folders, true, err);
}

/* An object that we may not read has passed for absent so far. But optional_splits must not skip
 * it, so this fails unless the store says that there is no such object. */
static int confirm_absence(const char *url, struct error *err) {
    if (strlen(url) == url_root_size(url)) return 0;
    struct object_version version;
    int rc = object_store_describe(url, &version, err);
    if (rc == 0 || rc == -ENOENT) return 0;
    error_prefix(err, "%s: ", url);
    return rc;
}

/* An object is asked for first, since that needs no permission to list. An empty one may be the
 * mark of a folder. */
static int match_name(struct object_matches *matches, struct folders *folders, const char *url,
                      bool must_be_folder, struct error *err) {
    int is_object = must_be_folder ? 0 : folders_has_file(folders, url, err);
    TRY(is_object);
    if (is_object && folders_object_bytes(folders, url) > 0)
        return add_url(matches->objects, url, err);
    json_t *entries;
    int rc = folders_list(folders, url, true, &entries, err);
    if (rc == 0 && json_object_size(entries)) return add_url(matches->folders, url, err);
    return is_object && (rc == 0 || rc == -EACCES) ? add_url(matches->objects, url, err) : rc;
}

int object_glob(struct object_matches *matches, struct folders *folders, const char *url,
                struct error *err) {
    *matches = (struct object_matches){json_array(), json_array()};
    if (!matches->objects || !matches->folders) return error_memory(err);
    struct span trimmed = span_of(url);
    while (file_name_drop_suffix(&trimmed, "/")) continue;
    bool must_be_folder = trimmed.size < strlen(url);
    char name[PATH_MAX];
    if (snprintf(name, sizeof name, "%.*s", (int)trimmed.size, url) >= PATH_MAX)
        return error_set(err, -EINVAL, "the URL '%s' is too long", excerpt(trimmed).text);

    /* A name that exists is never a glob, whatever it holds. */
    bool is_glob = strpbrk(name, WILDCARDS) != NULL;
    int rc = match_name(matches, folders, name, must_be_folder, err);
    if (rc < 0 && !(is_glob && rc == -EACCES)) return rc;
    if (json_array_size(matches->objects) || json_array_size(matches->folders)) return 0;
    if (!is_glob) return must_be_folder ? 0 : confirm_absence(name, err);
    TRY(match_glob(matches, folders, name, err));
    if (must_be_folder) json_array_clear(matches->objects);
    return 0;
}

void object_matches_free(struct object_matches *matches) {
    json_decref(matches->objects);
    json_decref(matches->folders);
}
