/* fail_each allocations|writes|signals CACHE_DIR TASK_FILE STRIDE
 *
 * Runs the indexer again and again, with its first call of that sort failing, then the one STRIDE
 * later, and so on until a run makes too few. For signals, SIGTERM comes just before a call on a
 * file. The linker sends those calls here. After each run's own output comes a line of JSON: its
 * exit status, and the name, info and notes of each file that it left. */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "catalog/indexer.h"
#include "kinds/kind.h"

enum sort { NONE, ALLOCATION, WRITE, SIGNAL };

static enum sort failing;
static long *calls_left; /* shared with the parent */

static bool fails(enum sort sort) {
    bool counts = sort == failing || (sort == WRITE && failing == SIGNAL);
    if (!counts || --*calls_left) return false;
    if (failing == SIGNAL) {
        kill(getpid(), SIGTERM);
        clock_sleep_ms(20); /* so that it is handled here, if it can be */
        return false;
    }
    errno = sort == ALLOCATION ? ENOMEM : ENOSPC;
    return true;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WRAP(sort, type, failure, name, parameters, arguments)                                     \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return fails(sort) ? failure : __real_##name arguments;                                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

WRAP(ALLOCATION, void *, NULL, malloc, (size_t size), (size))
WRAP(ALLOCATION, void *, NULL, calloc, (size_t count, size_t size), (count, size))
WRAP(ALLOCATION, void *, NULL, realloc, (void *old, size_t size), (old, size))
WRAP(ALLOCATION, void *, NULL, reallocarray, (void *old, size_t count, size_t size),
     (old, count, size))
WRAP(ALLOCATION, char *, NULL, strdup, (const char *text), (text))
WRAP(ALLOCATION, char *, NULL, strndup, (const char *text, size_t size), (text, size))
WRAP(ALLOCATION, void *, MAP_FAILED, mmap,
     (void *at, size_t size, int use, int flags, int fd, off_t start),
     (at, size, use, flags, fd, start))
WRAP(WRITE, ssize_t, -1, pwrite, (int fd, const void *data, size_t size, off_t at),
     (fd, data, size, at))
WRAP(WRITE, size_t, 0, fwrite, (const void *data, size_t size, size_t count, FILE *out),
     (data, size, count, out))
WRAP(WRITE, int, -1, mkostemp, (char *name, int flags), (name, flags))
WRAP(WRITE, int, -1, ftruncate, (int fd, off_t size), (fd, size))
WRAP(WRITE, int, -1, rename, (const char *from, const char *to), (from, to))
WRAP(WRITE, int, -1, link, (const char *from, const char *to), (from, to))
WRAP(SIGNAL, int, -1, flock, (int fd, int operation), (fd, operation))
WRAP(SIGNAL, int, -1, unlink, (const char *path), (path))

/* Thousands of real ones would take too long. */
int __wrap_fsync(int fd);
int __wrap_fsync(int fd) {
    (void)fd;
    return fails(WRITE) ? -1 : 0;
}

static json_t *describe(const char *path) {
    store_t *store;
    struct error err;
    json_t *found = store_open(&store, path, &err) < 0 || store_verify(store, 1, &err) < 0
                        ? json_string(err.message)
                        : json_deep_copy(store_meta(store));
    store_close(&store);
    return found;
}

static void report_and_clear(const char *cache_dir, int status) {
    json_t *files = json_object();
    DIR *folder = opendir(cache_dir);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char path[4096];
        snprintf(path, sizeof path, "%s/%s", cache_dir, entry->d_name);
        if (*entry->d_name == '.') continue;
        json_object_set_new(files, entry->d_name, describe(path));
        unlink(path);
    }
    if (folder) closedir(folder);
    json_t *line = json_pack("{siso}", "status", status, "files", files);
    json_dumpfd(line, STDOUT_FILENO, JSON_COMPACT);
    dprintf(STDOUT_FILENO, "\n");
    json_decref(line);
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    calls_left =
        mmap(NULL, sizeof *calls_left, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (long call = 1; *calls_left <= 0; call += strtol(argv[4], NULL, 10)) {
        *calls_left = call;
        int status;
        if (fork() == 0) {
            dup2(open(argv[3], O_RDONLY), STDIN_FILENO);
            failing = strcmp(argv[1], "writes") == 0    ? WRITE
                      : strcmp(argv[1], "signals") == 0 ? SIGNAL
                                                        : ALLOCATION;
            exit(indexer_main(argv[2]));
        }
        wait(&status);
        report_and_clear(argv[2], status);
    }
    return 0;
}
