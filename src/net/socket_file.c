#include "net/socket_file.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "wire/endpoint.h"

/* Whether a socket is left over from a program that has ended. In doubt, it is not. */
static bool is_abandoned(const char *path) {
    struct sockaddr_un address;
    struct error ignored;
    if (endpoint_unix_address(&address, path, &ignored) < 0) return false;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) return false;
    int rc = connect(fd, (struct sockaddr *)&address, sizeof address);
    bool refused = rc < 0 && errno == ECONNREFUSED;
    close(fd);
    return refused;
}

int socket_file_check_unused(const char *path, struct error *err) {
    struct stat status;
    if (lstat(path, &status) < 0) return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(
            err, -EEXIST,
            "%s: this exists and is not a socket; move it, or choose another path with --listen",
            path);
    if (!is_abandoned(path))
        return error_set(err, -EBUSY,
                         "%s: another program is serving this socket; choose another with --listen",
                         path);
    return 0;
}

/* The file has its permissions from the moment that it exists. Sets errno if it fails. */
static bool bind_like(int fd, const struct sockaddr_un *address, const struct stat *model) {
    mode_t old_mask = umask(~model->st_mode & 0777);
    int rc = bind(fd, (const struct sockaddr *)address, sizeof *address);
    umask(old_mask);
    struct stat own;
    if (rc < 0 || lstat(address->sun_path, &own) < 0) return false;
    return own.st_gid == model->st_gid || lchown(address->sun_path, (uid_t)-1, model->st_gid) == 0;
}

int socket_file_listen_like(const char *path, const char *model_path, struct error *err) {
    struct sockaddr_un address;
    TRY(endpoint_unix_address(&address, path, err));
    TRY(socket_file_check_unused(path, err));
    struct stat model;
    if (stat(model_path, &model) < 0) return error_system(err, "%s: cannot find it", model_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) return error_system(err, "cannot make a socket");

    unlink(path);
    if (bind_like(fd, &address, &model) && listen(fd, SOMAXCONN) == 0) return fd;
    int rc = error_system(err, "%s: cannot listen on it", path);
    close(fd);
    unlink(path);
    return rc;
}
