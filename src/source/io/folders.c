#include "source/io/folders.h"

#include <assert.h>
#include <dirent.h>
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#include "base/parallel.h"
#include "source/io/objects/object_store.h"
#include "source/io/objects/url.h"

/* Sets a member, and takes over value, which may be NULL for lack of memory. Keys need not be
 * UTF-8.
 */
static int set_member(json_t **object, const char *key, json_t *value, struct error *err) {
    if (!*object) *object = json_object();
    return json_object_set_new_nocheck(*object, key, value) < 0 ? error_memory(err) : 0;
}

/* The answer to one request for a listing. */
struct answer {
    const char *url;
    json_t *listed; /* as in struct folders */
};

static int add_entry(struct answer *answer, const char *folder, const char *name,
                     uint64_t size_bytes, struct error *err) {
    if (!json_object_get(answer->listed, folder))
        TRY(set_member(&answer->listed, folder, json_object(), err));
    json_t *entries = json_object_get(answer->listed, folder);
    return set_member(&entries, name, json_integer((json_int_t)size_bytes), err);
}

/* Enters a name such as "a/b/c" as "a/" in the listed folder, "b/" in a, and "c" in a/b. */
static int take_name(void *context, const char *name, uint64_t size_bytes, struct error *err) {
    struct answer *answer = context;
    char folder[PATH_MAX], entry[PATH_MAX];
    if (strlen(answer->url) + strlen(name) + 2 > PATH_MAX)
        return error_set(err, -ENAMETOOLONG, "the key of %s is too long",
                         excerpt(span_of(name)).text);
    snprintf(folder, sizeof folder, "%s", answer->url);
    while (*name) {
        int size = (int)strcspn(name, "/");
        bool is_folder = name[size] == '/';
        snprintf(entry, sizeof entry, "%.*s", size + is_folder, name);
        TRY(add_entry(answer, folder, entry, is_folder ? 0 : size_bytes, err));
        text_append(folder, sizeof folder, "/%.*s", size, name);
        name += size + is_folder;
    }
    return 0;
}

struct requests {
    struct folders *folders;
    const json_t *urls; /* of the folders that are not known yet */
    bool is_recursive;
    pthread_mutex_t lock; /* guards folders */
};

static int remember(struct requests *requests, json_t *listed, struct error *err) {
    pthread_mutex_lock(&requests->lock);
    struct folders *folders = requests->folders;
    int rc = 0;
    const char *url;
    json_t *entries;
    json_object_foreach (listed, url, entries) {
        /* Entries that are known already may be in use. */
        if (rc == 0 && !json_object_get(folders->listed, url))
            rc = set_member(&folders->listed, url, json_incref(entries), err);
    }
    json_decref(listed);
    pthread_mutex_unlock(&requests->lock);
    return rc;
}

static int request_listing(void *context, size_t worker, size_t begin, size_t end,
                           struct error *err) {
    (void)worker;
    assert(end == begin + 1);
    struct requests *requests = context;
    struct answer answer = {.url = json_string_value(json_array_get(requests->urls, begin))};
    int rc = set_member(&answer.listed, answer.url, json_object(), err);
    if (rc == 0)
        rc = object_store_list(answer.url, requests->is_recursive, take_name, &answer, err);
    if (rc == 0 || rc == -ENOENT) return remember(requests, answer.listed, err);
    json_decref(answer.listed);
    error_prefix(err, "%s: ", answer.url);
    return rc;
}

int folders_list_all(struct folders *folders, const json_t *urls, bool is_recursive,
                     struct error *err) {
    json_t *unknown = json_array();
    int rc = unknown ? 0 : error_memory(err);
    for (size_t i = 0; rc == 0 && i < json_array_size(urls); i++) {
        json_t *url = json_array_get(urls, i);
        if (json_object_get(folders->listed, json_string_value(url))) continue;
        if (json_array_append(unknown, url) < 0) rc = error_memory(err);
    }
    struct requests requests = {.folders = folders,
                                .urls = unknown,
                                .is_recursive = is_recursive,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    size_t count = json_array_size(unknown);
    if (rc == 0 && count)
        rc = parallel_for(OBJECT_CONNECTIONS, count, 1, request_listing, &requests, err);
    json_decref(unknown);
    return rc;
}

int folders_list(struct folders *folders, const char *url, bool is_recursive, json_t **entries,
                 struct error *err) {
    json_t *urls = json_array();
    int rc = json_array_append_new(urls, json_string_nocheck(url)) < 0
                 ? error_memory(err)
                 : folders_list_all(folders, urls, is_recursive, err);
    json_decref(urls);
    *entries = json_object_get(folders->listed, url);
    return rc;
}

/* What the folder around a URL has under the URL's name with this ending: a size, or else a JSON
 * null. NULL if that folder is not known. */
static const json_t *look_in_parent(const struct folders *folders, const char *url,
                                    const char *ending) {
    if (strlen(url) == url_root_size(url)) return NULL;
    const char *slash = strrchr(url, '/');
    char text[PATH_MAX + 1];
    snprintf(text, sizeof text, "%.*s", (int)(slash - url), url);
    const json_t *entries = json_object_get(folders->listed, text);
    if (!entries) return NULL;
    snprintf(text, sizeof text, "%s%s", slash + 1, ending);
    const json_t *size = json_object_get(entries, text);
    return size ? size : json_null();
}

static const json_t *recall_object(const struct folders *folders, const char *url) {
    const json_t *size = look_in_parent(folders, url, "");
    return size ? size : json_object_get(folders->asked, url);
}

uint64_t folders_object_bytes(const struct folders *folders, const char *url) {
    const json_t *size = recall_object(folders, url);
    assert(json_is_integer(size));
    return (uint64_t)json_integer_value(size);
}

int folders_has_file(struct folders *folders, const char *location, struct error *err) {
    if (!url_has_scheme(location)) return access(location, F_OK) == 0;
    if (strlen(location) == url_root_size(location)) return 0;
    const json_t *known = recall_object(folders, location);
    if (known) return json_is_integer(known);

    struct object_version version;
    int rc = object_store_describe(location, &version, err);
    if (rc < 0 && rc != -ENOENT && rc != -EACCES) {
        error_prefix(err, "%s: ", location);
        return rc;
    }
    json_t *size = rc == 0 ? json_integer((json_int_t)version.size_bytes) : json_null();
    TRY(set_member(&folders->asked, location, size, err));
    return rc == 0;
}

static int read_local_folder(const char *path, json_t **entries, struct error *err) {
    DIR *folder = opendir(path);
    if (!folder) return 0;
    int rc = 0;
    for (const struct dirent *entry = readdir(folder); entry && rc == 0; entry = readdir(folder))
        rc = set_member(entries, entry->d_name, json_integer(0), err);
    closedir(folder);
    return rc;
}

int folders_read(struct folders *folders, const char *location, json_t **entries,
                 struct error *err) {
    *entries = NULL;
    if (!url_has_scheme(location)) return read_local_folder(location, entries, err);
    const json_t *known = look_in_parent(folders, location, "/");
    if (json_is_null(known)) return 0;
    char refused[PATH_MAX + 1];
    snprintf(refused, sizeof refused, "%s/", location);
    if (json_object_get(folders->asked, refused)) return 0;
    int rc = folders_list(folders, location, false, entries, err);
    json_incref(*entries);
    return rc == -EACCES ? set_member(&folders->asked, refused, json_null(), err) : rc;
}

int folders_has_folder(struct folders *folders, const char *location, struct error *err) {
    if (!url_has_scheme(location)) return access(location, F_OK) == 0;
    const json_t *known = look_in_parent(folders, location, "/");
    if (known) return json_is_integer(known);
    json_t *entries;
    int rc = folders_read(folders, location, &entries, err);
    bool exists = json_object_size(entries) > 0;
    json_decref(entries);
    return rc < 0 ? rc : exists;
}

void folders_free(struct folders *folders) {
    json_decref(folders->listed);
    json_decref(folders->asked);
    *folders = (struct folders){0};
}
