#include "net/listen.h"

#include <fcntl.h>
#include <libgen.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>
#include <zmq.h>

#include "base/path.h"
#include "config/listen_address.h"

struct listener {
    struct endpoint endpoint;
    const char *path; /* of the ipc socket, once it is ours to remove */
    bool locked;
    int lock;
    char lock_path[PATH_MAX + 16];
};

struct listeners {
    size_t count;
    struct listener items[];
};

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
    int lock = path_lock(listener->lock_path, err);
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

/* ZeroMQ gives each endpoint the socket's settings as they are when it is bound. fd is -1 for none.
 */
static int bind_one(struct listener *listener, void *socket, int fd, const struct config *config,
                    struct error *err) {
    const char *endpoint = listener->endpoint.text, *path = endpoint_path(endpoint);
    if (path && fd < 0) TRY(claim_path(listener, path, err));
    int ipv6 = strchr(endpoint, '[') != NULL, curve = !path && config->server.secret_key_file;
    bool set =
        zmq_setsockopt(socket, ZMQ_IPV6, &ipv6, sizeof ipv6) == 0 &&
        zmq_setsockopt(socket, ZMQ_USE_FD, &fd, sizeof fd) == 0 &&
        (!curve || zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, config->identity.secret_key.text,
                                  CURVE_KEY_LENGTH + 1) == 0) &&
        (!config->server.secret_key_file ||
         zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &curve, sizeof curve) == 0);
    mode_t before = umask(~(mode_t)config->server.socket_mode & 0777);
    int rc = set ? zmq_bind(socket, endpoint) : -1;
    umask(before);
    if (rc < 0)
        return error_set(err, -EIO,
                         "cannot listen on %s: %s; choose another endpoint with --listen", endpoint,
                         zmq_strerror(errno));
    listener->path = fd < 0 ? path : NULL;
    log_write(LOG_INFO, "listening on %s%s%s", endpoint, fd < 0 ? "" : ", from systemd",
              curve ? ", with keys" : "");
    return 0;
}

static int name_passed(int fd, struct endpoint *endpoint, const struct config *config,
                       struct error *err) {
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char text[NI_MAXHOST + 64], host[NI_MAXHOST], port[NI_MAXSERV];
    if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, true) <= 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
        (address.ss_family != AF_UNIX &&
         getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                     NI_NUMERICHOST | NI_NUMERICSERV) != 0))
        return error_set(err, -EINVAL,
                         "systemd passed something other than a listening socket; use ListenStream "
                         "and Accept=no");
    if (address.ss_family == AF_UNIX)
        snprintf(text, sizeof text, "ipc://%.108s", ((struct sockaddr_un *)&address)->sun_path);
    else
        snprintf(text, sizeof text, address.ss_family == AF_INET6 ? "tcp://[%s]:%s" : "tcp://%s:%s",
                 host, port);
    return listen_address_resolve(endpoint, text, "/", config_may_expose(config), err);
}

static bool is_bound(const listeners_t *all, const char *endpoint) {
    for (size_t i = 0; i < all->count; i++)
        if (strcmp(all->items[i].endpoint.text, endpoint) == 0) return true;
    return false;
}

int listen_open(listeners_t **out, void *socket, const struct config *config, struct error *err) {
    int passed = sd_listen_fds(true);
    size_t inherited = (size_t)MAX(passed, 0),
           own = inherited && !config->server.listen ? 0 : config->endpoint_count;
    listeners_t *all = *out = calloc(1, sizeof *all + (inherited + own) * sizeof *all->items);
    if (!all) return error_memory(err);
    bool tcp = false;
    for (size_t i = 0; i < inherited + own; i++) {
        struct listener *listener = &all->items[all->count];
        int fd = i < inherited ? SD_LISTEN_FDS_START + (int)i : -1;
        if (fd < 0)
            listener->endpoint = config->endpoints[i - inherited];
        else
            TRY(name_passed(fd, &listener->endpoint, config, err));
        if (is_bound(all, listener->endpoint.text)) continue;
        all->count++;
        TRY(bind_one(listener, socket, fd, config, err));
        tcp |= !endpoint_path(listener->endpoint.text);
    }
    if (config->server.secret_key_file && !tcp)
        log_write(
            LOG_WARNING,
            "keys guard only TCP endpoints, and there is none; socket_mode guards an ipc socket");
    return 0;
}

void listen_close(listeners_t **handle) {
    listeners_t *all = *handle;
    for (size_t i = 0; all && i < all->count; i++) {
        const struct listener *listener = &all->items[i];
        if (listener->path) unlink(listener->path);
        if (!listener->locked) continue;
        unlink(listener->lock_path);
        close(listener->lock);
    }
    free(all);
    *handle = NULL;
}
