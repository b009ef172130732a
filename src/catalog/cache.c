#include "catalog/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/log.h"
#include "store/store.h"
#include "store/writer.h"

enum { DIGITS = sizeof(struct digest_text) - 1 };

static bool starts_with_digest(const char *text) {
    return strspn(text, "0123456789abcdef") == DIGITS;
}

int cache_index_path(char path[PATH_MAX], const char *cache_dir, struct digest settings,
                     struct error *err) {
    char name[64];
    snprintf(name, sizeof name, "%s-v%d.index", digest_hex(settings).text, STORE_VERSION);
    return path_resolve(path, cache_dir, name, err);
}

bool cache_version_path(char path[PATH_MAX], const char *cache_dir, const char *dataset,
                        const char *fingerprint) {
    return starts_with_digest(fingerprint) && !fingerprint[DIGITS] &&
           snprintf(path, PATH_MAX, "%s/%s-%s.version", cache_dir,
                    digest_hex(digest_of(dataset, strlen(dataset))).text, fingerprint) < PATH_MAX;
}

static bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

int cache_keep_version(const char *index, const char *cache_dir, const char *dataset,
                       const char *fingerprint, struct error *err) {
    char path[PATH_MAX];
    struct stat own, kept;
    if (!cache_version_path(path, cache_dir, dataset, fingerprint))
        return error_set(err, -EINVAL, "the path of cache_dir is too long");
    if (stat(index, &own) == 0 && stat(path, &kept) == 0 && same_file(&own, &kept)) return 0;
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

bool cache_is_fresh(const char *path, double seconds) {
    struct stat status;
    return stat(path, &status) == 0 && age_of(&status) < seconds;
}

static void sweep_file(int folder, const char *name, double seconds) {
    int fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0) return;
    struct stat held, named;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        futimens(fd, NULL); /* it is in use, which must show even if its daemon is killed */
    } else if (fstat(fd, &held) == 0 && age_of(&held) >= seconds &&
               fstatat(folder, name, &named, 0) == 0 && same_file(&held, &named) &&
               unlinkat(folder, name, 0) == 0) {
        log_write(LOG_INFO, "removed %s from the cache, after %.0f s without use", name,
                  age_of(&held));
    }
    flock(fd, LOCK_UN); /* closing a large file that is gone takes a while */
    close(fd);
}

void cache_sweep(const char *cache_dir, double seconds) {
    /* A new file goes unlocked for a moment, as it passes from the indexer to the daemon. */
    enum { GRACE_SECONDS = 1 };
    DIR *folder = opendir(cache_dir);
    if (!folder) return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        if (!starts_with_digest(entry->d_name)) continue;
        const char *rest = entry->d_name + DIGITS;
        if (fnmatch("-v*.index" STORE_TEMPORARY_SUFFIX, rest, 0) == 0)
            sweep_file(dirfd(folder), entry->d_name, -INFINITY); /* a writer copes with losing it */
        else if (fnmatch("-v*.index", rest, 0) == 0 || fnmatch("-*.version", rest, 0) == 0)
            sweep_file(dirfd(folder), entry->d_name, MAX(seconds, GRACE_SECONDS));
    }
    closedir(folder);
}
