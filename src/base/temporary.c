#include "base/temporary.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path.h"

/* Held while a name comes or goes. So temporary_exit never misses a file that was just made, nor
 * removes one that another process has since made under the same name. */
static pthread_mutex_t naming = PTHREAD_MUTEX_INITIALIZER;
static const char *claimed;

FILE *temporary_scratch(const char *folder) {
    char name[PATH_MAX + 32];
    snprintf(name, sizeof name, "%s/scratch-XXXXXX", folder);
    pthread_mutex_lock(&naming);
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0) unlink(name);
    pthread_mutex_unlock(&naming);
    if (fd < 0) return NULL;
    FILE *file = fdopen(fd, "w+");
    if (!file) close(fd);
    return file;
}

int temporary_claim(const char *path, struct error *err) {
    for (;;) {
        pthread_mutex_lock(&naming);
        int fd = path_lock(path, err);
        if (fd >= 0) claimed = path;
        pthread_mutex_unlock(&naming);
        if (fd != -EBUSY) return fd;
        clock_sleep_ms(10); /* not in flock: under its next name the file may stay locked */
    }
}

bool temporary_keep_as(const char *path) {
    pthread_mutex_lock(&naming);
    bool renamed = rename(claimed, path) == 0;
    if (renamed) claimed = NULL;
    pthread_mutex_unlock(&naming);
    return renamed;
}

void temporary_remove(void) {
    pthread_mutex_lock(&naming);
    if (claimed) unlink(claimed);
    claimed = NULL;
    pthread_mutex_unlock(&naming);
}

void temporary_exit(int status) {
    pthread_mutex_lock(&naming); /* for good */
    if (claimed) unlink(claimed);
    _exit(status);
}
