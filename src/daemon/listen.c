#include "daemon/listen.h"

#include <arpa/inet.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <zmq.h>

#include "base/path.h"

static bool is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
    return strcmp(host, "[::1]") == 0 || strcmp(host, "lo") == 0;
}

int listen_resolve(struct endpoint *endpoint, const char *text, const char *folder,
                   bool allow_insecure, struct error *err) {
    TRY(endpoint_check(text, err));
    char place[PATH_MAX];
    if (endpoint_path(text)) {
        TRY(path_resolve(place, folder, endpoint_path(text), err));
        snprintf(endpoint->text, sizeof endpoint->text, "ipc://%s", place);
        return endpoint_check(endpoint->text, err);
    }
    const char *host = text + strlen("tcp://"), *port = strrchr(text, ':');
    snprintf(place, sizeof place, "%.*s", (int)(port - host), host);
    host = strcmp(place, "localhost") == 0 ? "127.0.0.1" : place; /* ZeroMQ binds no names */
    if (!is_loopback(host) && !allow_insecure)
        return error_set(err, -EINVAL,
                         "%s would let anyone who can reach it read the data, unencrypted; listen "
                         "on 127.0.0.1, or set allow_insecure: true on a trusted network",
                         text);
    snprintf(endpoint->text, sizeof endpoint->text, "tcp://%.256s%.16s", host, port);
    return 0;
}

static bool answers(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strnlen(path, sizeof address.sun_path - 1));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) return true;
    bool dead =
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0 && errno == ECONNREFUSED;
    close(fd);
    return !dead;
}

/* ZeroMQ unlinks whatever is at the path, be it a live socket or someone's file. */
static int claim_path(struct listener *listener, const char *path, struct error *err) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    TRY(path_make_folder(dirname(folder), 0755, err));
    snprintf(listener->lock_path, sizeof listener->lock_path, "%s.lock", path);
    int lock = path_lock(listener->lock_path, false, err);
    if (lock == -EBUSY)
        return error_set(
            err, -EBUSY,
            "%s: another feederd is serving this socket; stop it, or choose another with --listen",
            path);
    TRY(lock);
    listener->lock = lock;
    listener->locked = true;
    struct stat status;
    if (lstat(path, &status) < 0) return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(
            err, -EEXIST,
            "%s: this exists and is not a socket; move it, or choose another path with --listen",
            path);
    if (answers(path))
        return error_set(err, -EBUSY,
                         "%s: another program is serving this socket; choose another with --listen",
                         path);
    return 0;
}

int listen_bind(struct listener *listener, void *socket, const char *endpoint, mode_t mode,
                struct error *err) {
    const char *path = endpoint_path(endpoint);
    if (path) TRY(claim_path(listener, path, err));
    int ipv6 = strchr(endpoint, '[') != NULL;
    zmq_setsockopt(socket, ZMQ_IPV6, &ipv6, sizeof ipv6);
    mode_t before = umask(~mode & 0777);
    int rc = zmq_bind(socket, endpoint);
    umask(before);
    if (rc < 0)
        return error_set(err, -EIO,
                         "cannot listen on %s: %s; choose another endpoint with --listen", endpoint,
                         zmq_strerror(errno));
    listener->path = path;
    return 0;
}

void listen_release(struct listener *listener) {
    if (listener->path) unlink(listener->path);
    if (!listener->locked) return;
    unlink(listener->lock_path);
    close(listener->lock);
}
