#include "base/path.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

int path_resolve(char out[PATH_MAX], const char *folder, const char *path, struct error *err) {
    if (strncmp(path, "~/", 2) == 0) {
        folder = getenv("HOME");
        if (!folder) return error_set(err, -EINVAL, "%s: HOME is not set; give a full path", path);
        path += 2;
    }
    int size = path[0] == '/' ? snprintf(out, PATH_MAX, "%s", path)
                              : snprintf(out, PATH_MAX, "%s/%s", folder, path);
    if (size >= PATH_MAX)
        return error_set(err, -EINVAL, "the path '%s' is too long", excerpt(span_of(path)).text);
    return 0;
}

int path_make_folder(const char *path, mode_t mode, struct error *err) {
    char partial[PATH_MAX + 1];
    snprintf(partial, sizeof partial, "%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, mode) < 0 && errno != EEXIST)
            return error_system(err, "cannot create the folder %s", partial);
        *slash = '/';
    }
    return 0;
}

static bool path_names_file(const char *path, int fd) {
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

int path_lock(const char *path, struct error *err) {
    for (;;) {
        int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (fd < 0) return error_system(err, "cannot create %s", path);
        if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
            int rc = errno == EWOULDBLOCK ? error_set(err, -EBUSY, "%s is locked", path)
                                          : error_system(err, "cannot lock %s", path);
            close(fd);
            return rc;
        }
        /* The last holder may have unlinked or renamed the file between our open and our lock. The
         * lock is then on the wrong file, so start again. */
        if (path_names_file(path, fd)) return fd;
        close(fd);
    }
}

bool path_is_on_network(int fd) {
    const uint32_t cifs = 0xFF534D42; /* older kernel headers lack these two */
    const uint32_t smb2 = 0xFE534D42;
    struct statfs system;
    if (fstatfs(fd, &system) < 0) return false;
    uint32_t type = (uint32_t)system.f_type;
    return type == NFS_SUPER_MAGIC || type == cifs || type == smb2;
}
