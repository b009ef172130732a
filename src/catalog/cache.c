#include "catalog/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/log.h"
#include "store/seal.h"
#include "store/store.h"
#include "store/writer.h"

enum { DIGITS = sizeof(struct digest_text) - 1 };

static bool starts_with_digest(const char *text) {
    return strspn(text, "0123456789abcdef") == DIGITS;
}

/* The keys as JSON text, without the names of a tokenizer's files. NULL if out of memory. */
static char *write_keys(const struct dataset_config *config) {
    json_t *keys = json_copy(config->resolved);
    bool is_whole = json_object_size(keys) == json_object_size(config->resolved);
    if (dataset_config_subwords(config).tokenizer)
        for (const struct option_spec *spec = config->kind->settings; spec->name; spec++)
            if (spec->is_tokenizer) json_object_del(keys, spec->name);
    char *text = is_whole ? json_dumps(keys, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    json_decref(keys);
    return text;
}

static struct cache_name index_name(const char *digits, const char *tokenizer_digits) {
    struct cache_name name = {""};
    text_append(name.text, sizeof name.text, "%.*s-v%d%s%s.index", DIGITS, digits, STORE_VERSION,
                *tokenizer_digits ? "-" : "", tokenizer_digits);
    return name;
}

void cache_add_tokenizer(struct cache_name *name, struct digest content) {
    *name = index_name(name->text, digest_hex(content).text);
}

int cache_index_name(struct cache_name *name, const struct dataset_config *config,
                     const char *folder, struct error *err) {
    char *settings = write_keys(config);
    if (!settings) return error_memory(err);
    struct digest digest = digest_of(settings, strlen(settings));
    free(settings);
    if (folder) digest_chain(&digest, folder, strlen(folder));
    /* A later layout or reader makes another index from the same files, under another name. */
    uint32_t revisions[] = {config->kind ? config->kind->layout : 0, READER_REVISION};
    if (revisions[0] || revisions[1]) digest_chain(&digest, revisions, sizeof revisions);
    *name = index_name(digest_hex(digest).text, "");
    return 0;
}

struct cache_name cache_version_prefix(const char *dataset, const struct dataset_config *config,
                                       const char *folder) {
    struct cache_name prefix;
    snprintf(prefix.text, sizeof prefix.text, "%s",
             digest_hex(digest_of(dataset, strlen(dataset))).text);
    const json_t *infer_paths = config->source.paths[SPLIT_INFER];
    if (!infer_paths) return prefix;

    struct digest digest = {0};
    for (size_t i = 0; i < json_array_size(infer_paths); i++) {
        const char *path = json_string_value(json_array_get(infer_paths, i));
        const char *start = strncmp(path, "~/", 2) == 0 ? getenv("HOME") : folder;
        if (path[0] != '/' && start) digest_chain(&digest, start, strlen(start));
        digest_chain(&digest, path, strlen(path));
    }
    text_append(prefix.text, sizeof prefix.text, "-%s", digest_hex(digest).text);
    return prefix;
}

/* From the first prefix_length bytes of a prefix. */
static struct cache_name version_name(const char *prefix, int prefix_length,
                                      const char *fingerprint) {
    struct cache_name name = {""};
    text_append(name.text, sizeof name.text, "%.*s-%s.version", prefix_length, prefix, fingerprint);
    return name;
}

static struct cache_name own_version_name(const struct cache_name *prefix,
                                          const char *fingerprint) {
    return version_name(prefix->text, (int)strlen(prefix->text), fingerprint);
}

int cache_keep_version(const char *index, const char *cache_dir, const struct cache_name *prefix,
                       const char *fingerprint, struct error *err) {
    char path[PATH_MAX];
    struct stat own, kept;
    TRY(path_resolve(path, cache_dir, own_version_name(prefix, fingerprint).text, err));
    if (stat(index, &own) == 0 && stat(path, &kept) == 0 && path_same_file(&own, &kept)) return 0;
    unlink(path);
    if (link(index, path) < 0 && errno != EEXIST) return error_system(err, "cannot link %s", path);
    return 0;
}

static double age_of(const struct stat *status) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)(now.tv_sec - status->st_mtim.tv_sec) +
           (double)(now.tv_nsec - status->st_mtim.tv_nsec) / 1e9;
}

static bool is_fresh(DIR *folder, const char *name, double seconds) {
    struct stat status;
    return fstatat(dirfd(folder), name, &status, 0) == 0 && age_of(&status) < seconds;
}

/* The best file is the dataset's own. Next comes one whose name has no hash of an infer_path, as
 * with all that feederd 0.1.0 has kept. Any other will do for the splits besides infer. */
static bool search_folder(struct kept_version *found, DIR *folder, const struct cache_name *prefix,
                          const char *fingerprint, double seconds) {
    *found = (struct kept_version){.name = own_version_name(prefix, fingerprint)};
    if (is_fresh(folder, found->name.text, seconds)) return true;
    found->name = version_name(prefix->text, DIGITS, fingerprint);
    if (is_fresh(folder, found->name.text, seconds)) return true;

    struct cache_name pattern = {""};
    text_append(pattern.text, sizeof pattern.text, "%.*s-*-%s.version", DIGITS, prefix->text,
                fingerprint);
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        const char *name = entry->d_name;
        if (fnmatch(pattern.text, name, 0) != 0 || !is_fresh(folder, name, seconds)) continue;
        *found = (struct kept_version){.has_foreign_infer = true};
        text_append(found->name.text, sizeof found->name.text, "%s", name);
        return true;
    }
    return false;
}

bool cache_find_version(struct kept_version *found, const char *cache_dir,
                        const struct cache_name *prefix, const char *fingerprint, double seconds) {
    if (!starts_with_digest(fingerprint) || fingerprint[DIGITS]) return false;
    DIR *folder = opendir(cache_dir);
    if (!folder) return false;
    bool is_there = search_folder(found, folder, prefix, fingerprint, seconds);
    closedir(folder);
    return is_there;
}

static void sweep_file(int folder, const char *name, int mode, double seconds) {
    int fd = openat(folder, name, mode | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0) return;
    struct stat held, named;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        seal_keeping_touch(fd, 0); /* it is in use, which must show even if its daemon is killed */
    } else if (fstat(fd, &held) == 0 && age_of(&held) >= seconds &&
               fstatat(folder, name, &named, 0) == 0 && path_same_file(&held, &named) &&
               unlinkat(folder, name, 0) == 0) {
        log_write(LOG_INFO, "removed %s from the cache, after %.0f s without use", name,
                  age_of(&held));
    }
    flock(fd, LOCK_UN); /* closing a large file that is gone takes a while */
    close(fd);
}

void cache_sweep(const char *cache_dir, double seconds, const json_t *spared) {
    /* A new file goes unlocked for a moment, between being written and being opened. */
    enum { GRACE_SECONDS = 1 };
    DIR *folder = opendir(cache_dir);
    if (!folder) return;
    /* Opening a file for writing would break the lease of a daemon that serves it. But a network
     * file system, where we take no leases, gives an exclusive lock only to a writer. */
    int mode = path_is_on_network(dirfd(folder)) ? O_RDWR : O_RDONLY;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        if (!starts_with_digest(entry->d_name)) continue;
        const char *rest = entry->d_name + DIGITS;
        bool is_spared = json_object_get(spared, entry->d_name) ||
                         json_object_get(spared, index_name(entry->d_name, "").text);
        double limit = is_spared ? INFINITY : MAX(seconds, GRACE_SECONDS);
        bool is_index = fnmatch("-v*.index", rest, 0) == 0 || fnmatch("-*.version", rest, 0) == 0;
        bool is_part = fnmatch(".part*", rest, 0) == 0;
        if (fnmatch("-v*.index" STORE_TEMPORARY_SUFFIX, rest, 0) == 0)
            sweep_file(dirfd(folder), entry->d_name, mode, -INFINITY); /* its writer can cope */
        else if (is_part && is_spared) /* this keeps other daemons from removing it */
            utimensat(dirfd(folder), entry->d_name, NULL, AT_SYMLINK_NOFOLLOW);
        else if (is_index || (is_part && !json_object_get(spared, CACHE_ALL_PARTS)))
            sweep_file(dirfd(folder), entry->d_name, mode, limit);
    }
    closedir(folder);
}
