/* fail_each allocations|writes|signals CACHE_DIR TASK_FILE STRIDE
 *
 * Runs the indexer again and again. In the first run, the first allocation or write fails; in the
 * next, the one STRIDE calls later; and so on until a run ends before it reaches the chosen call.
 * With "signals" nothing fails, but SIGTERM arrives just before the chosen call on a file.
 *
 * The linker's --wrap sends those calls here: see WRAPPED in the Makefile. After each run's output
 * comes a line of JSON with its wait status and the name and metadata of each file that it left. */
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

/* The type of a wrapped call, and the fault under test. A SIGNAL call never fails, and is only a
 * moment at which the signal can arrive. Every WRITE call is such a moment too. */
enum fault { NONE, ALLOCATION, WRITE, SIGNAL };

static enum fault tested_fault; /* NONE in the parent */
static long *calls_left;        /* until the fault; in memory that the parent shares */

static bool should_fail(enum fault call) {
    bool counted = call == tested_fault || (call == WRITE && tested_fault == SIGNAL);
    if (!counted) return false;
    long left = --*calls_left;
    if (left != 0) return false;
    if (tested_fault == SIGNAL) {
        kill(getpid(), SIGTERM);
        clock_sleep_ms(20); /* so that the signal is handled at this point, if it can be */
        return false;
    }
    errno = call == ALLOCATION ? ENOMEM : ENOSPC;
    return true;
}

/* Defines the wrapper of a function, which returns failure when it is the call's turn to fail. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WRAP(fault, type, failure, name, parameters, arguments)                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return should_fail(fault) ? failure : __real_##name arguments;                             \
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

/* This never calls the real fsync, since thousands of those would take too long. */
int __wrap_fsync(int fd);
int __wrap_fsync(int fd) {
    (void)fd;
    return should_fail(WRITE) ? -1 : 0;
}

/* The metadata of a sound index file, or else the message that says what is wrong with the file. */
static json_t *describe(const char *path) {
    store_t *store;
    struct error err;
    bool sound = store_open(&store, path, &err) >= 0 && store_verify(store, 1, &err) >= 0;
    json_t *found = sound ? json_deep_copy(store_meta(store)) : json_string(err.message);
    store_close(&store);
    return found;
}

static void report_and_clear(const char *cache_dir, int status) {
    json_t *files = json_object();
    DIR *folder = opendir(cache_dir);
    const struct dirent *entry;
    while (folder && (entry = readdir(folder))) {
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

static enum fault fault_named(const char *name) {
    if (strcmp(name, "writes") == 0) return WRITE;
    if (strcmp(name, "signals") == 0) return SIGNAL;
    return ALLOCATION;
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    const char *cache_dir = argv[2];
    const char *task_file = argv[3];
    long stride = strtol(argv[4], NULL, 10);
    calls_left =
        mmap(NULL, sizeof *calls_left, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    /* A run that leaves calls_left above 0 never reached its fault, and is the last. */
    for (long call = 1; *calls_left <= 0; call += stride) {
        *calls_left = call;
        if (fork() == 0) {
            dup2(open(task_file, O_RDONLY), STDIN_FILENO);
            tested_fault = fault_named(argv[1]);
            exit(indexer_main(cache_dir, "."));
        }
        int status;
        wait(&status);
        report_and_clear(cache_dir, status);
    }
    return 0;
}
