#include "base/temporary.h"

#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/path.h"

/* Guards claimed_path, and is held while a file is created, renamed or removed. So temporary_exit
 * never misses a file that was just created, nor removes one that another process has since created
 * under the same name. */
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static const char *claimed_path; /* NULL while there is no claim */

FILE *temporary_scratch(const char *folder) {
    char name[PATH_MAX + 32];
    snprintf(name, sizeof name, "%s/scratch-XXXXXX", folder);
    pthread_mutex_lock(&names_lock);
    int fd = mkostemp(name, O_CLOEXEC);
    if (fd >= 0) unlink(name);
    pthread_mutex_unlock(&names_lock);
    if (fd < 0) return NULL;
    FILE *file = fdopen(fd, "w+");
    if (!file) close(fd);
    return file;
}

int temporary_claim(const char *path, struct error *err) {
    pthread_mutex_lock(&names_lock);
    assert(!claimed_path);
    int fd = path_lock(path, err);
    if (fd >= 0) claimed_path = path;
    pthread_mutex_unlock(&names_lock);
    return fd;
}

bool temporary_keep_as(const char *path) {
    pthread_mutex_lock(&names_lock);
    assert(claimed_path);
    bool renamed = rename(claimed_path, path) == 0;
    if (renamed) claimed_path = NULL;
    pthread_mutex_unlock(&names_lock);
    return renamed;
}

void temporary_remove(void) {
    pthread_mutex_lock(&names_lock);
    if (claimed_path) unlink(claimed_path);
    claimed_path = NULL;
    pthread_mutex_unlock(&names_lock);
}

void temporary_exit(int status) {
    pthread_mutex_lock(&names_lock); /* never released, so no other thread creates a file now */
    if (claimed_path) unlink(claimed_path);
    _exit(status);
}
