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
#include "net/socket_file.h"

enum { NO_FD = -1 }; /* which is also what ZMQ_USE_FD takes for none */

struct listener {
    struct endpoint endpoint;
    const char *socket_path; /* of an ipc socket that we made and must remove, or NULL */
    bool locked;             /* the two fields below describe a lock that we hold */
    int lock_fd;
    char lock_path[PATH_MAX + 16];

    bool has_handover;                     /* shared memory can be had through this endpoint */
    char own_handover_path[PATH_MAX + 16]; /* of a socket that we made and must remove, or "" */
};

struct listeners {
    size_t count;
    struct listener items[];
};

/* Locks the path of an ipc socket, and checks that nothing of value is there. When ZeroMQ binds, it
 * removes whatever is at the path, even a live socket or someone's file. */
static int claim_path(struct listener *listener, const char *path, struct error *err) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    TRY(path_make_folder(dirname(folder), 0755, err));

    snprintf(listener->lock_path, sizeof listener->lock_path, "%s.lock", path);
    int lock_fd = path_lock(listener->lock_path, err);
    if (lock_fd == -EBUSY)
        return error_set(
            err, -EBUSY,
            "%s: another feederd is serving this socket; stop it, or choose another with --listen",
            path);
    if (lock_fd < 0) return lock_fd;
    listener->lock_fd = lock_fd;
    listener->locked = true;
    return socket_file_check_unused(path, err);
}

static bool set_int_option(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

/* Only TCP endpoints use CURVE keys. File permissions protect an ipc socket. */
static bool uses_curve(const char *endpoint, const struct config *config) {
    return config->server.secret_key_file && !endpoint_path(endpoint);
}

/* An endpoint keeps the options that the socket has when it is bound. So each can have its own, and
 * what was set for the previous one must be set again. */
static bool set_endpoint_options(void *socket, const char *endpoint, int systemd_fd,
                                 const struct config *config) {
    bool ipv6 = strchr(endpoint, '[') != NULL;
    if (!set_int_option(socket, ZMQ_IPV6, ipv6)) return false;
    if (!set_int_option(socket, ZMQ_USE_FD, systemd_fd)) return false;
    if (!config->server.secret_key_file) return true;

    bool curve = uses_curve(endpoint, config);
    const char *secret_key = config->identity.secret_key.text;
    if (curve && zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret_key, CURVE_KEY_LENGTH + 1) < 0)
        return false;
    return set_int_option(socket, ZMQ_CURVE_SERVER, curve);
}

/* An ipc socket's file has its permissions from the moment that it exists. */
static bool bind_with_mode(void *socket, const char *endpoint, mode_t mode) {
    mode_t old_mask = umask(~mode & 0777);
    int rc = zmq_bind(socket, endpoint);
    umask(old_mask);
    return rc == 0;
}

/* systemd_fd is a socket that already listens on the endpoint, or NO_FD. */
static int bind_listener(struct listener *listener, void *socket, int systemd_fd,
                         const struct config *config, struct error *err) {
    const char *endpoint = listener->endpoint.text;
    bool from_systemd = systemd_fd != NO_FD;
    const char *own_path = from_systemd ? NULL : endpoint_path(endpoint);
    if (own_path) TRY(claim_path(listener, own_path, err));

    if (!set_endpoint_options(socket, endpoint, systemd_fd, config) ||
        !bind_with_mode(socket, endpoint, (mode_t)config->server.socket_mode))
        return error_set(err, -EIO,
                         "cannot listen on %s: %s; choose another endpoint with --listen", endpoint,
                         zmq_strerror(errno));
    listener->socket_path = own_path;
    log_write(LOG_INFO, "listening on %s%s%s", endpoint, from_systemd ? ", from systemd" : "",
              uses_curve(endpoint, config) ? ", with keys" : "");
    return 0;
}

/* Writes the address of a socket as ipc://PATH or tcp://HOST:PORT. */
static bool format_socket_address(int fd, char *text, size_t size) {
    struct sockaddr_storage address = {0};
    socklen_t address_size = sizeof address;
    if (getsockname(fd, (struct sockaddr *)&address, &address_size) < 0) return false;

    if (address.ss_family == AF_UNIX) {
        const struct sockaddr_un *local = (const struct sockaddr_un *)&address;
        snprintf(text, size, "ipc://%.*s", (int)sizeof local->sun_path, local->sun_path);
        return true;
    }

    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (getnameinfo((struct sockaddr *)&address, address_size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    snprintf(text, size, address.ss_family == AF_INET6 ? "tcp://[%s]:%s" : "tcp://%s:%s", host,
             port);
    return true;
}

/* Readies a socket that systemd has passed, and finds its endpoint. That must obey the same rules
 * as one in the config. */
static int adopt_systemd_socket(int fd, struct endpoint *endpoint, const struct config *config,
                                struct error *err) {
    char text[NI_MAXHOST + 64];
    bool listening = sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, true) > 0;
    if (!listening || fcntl(fd, F_SETFL, O_NONBLOCK) < 0 ||
        !format_socket_address(fd, text, sizeof text))
        return error_set(err, -EINVAL,
                         "systemd passed something other than a listening socket; use ListenStream "
                         "and Accept=no");
    return listen_address_resolve(endpoint, text, "/", config_may_expose(config), err);
}

/* Does nothing if the endpoint is bound already. */
static int add_listener(listeners_t *listeners, void *socket, const struct endpoint *endpoint,
                        int systemd_fd, const struct config *config, struct error *err) {
    for (size_t i = 0; i < listeners->count; i++)
        if (strcmp(listeners->items[i].endpoint.text, endpoint->text) == 0) return 0;
    struct listener *listener = &listeners->items[listeners->count];
    listeners->count++;
    listener->endpoint = *endpoint;
    return bind_listener(listener, socket, systemd_fd, config, err);
}

/* The listener whose handover socket has this endpoint's path, or NULL. */
static struct listener *owner_of_handover(listeners_t *listeners, const struct endpoint *endpoint) {
    for (size_t i = 0; i < listeners->count; i++) {
        const char *text = listeners->items[i].endpoint.text;
        size_t length = strlen(text);
        if (strncmp(endpoint->text, text, length) == 0 &&
            strcmp(endpoint->text + length, HANDOVER_SUFFIX) == 0)
            return &listeners->items[i];
    }
    return NULL;
}

/* systemd has made the socket, and has let clients in already. */
static void warn_of_other_mode(const struct endpoint *endpoint, const struct config *config) {
    const char *path = endpoint_path(endpoint->text);
    struct stat status;
    if (!config->has_socket_mode || !path || stat(path, &status) < 0) return;
    unsigned actual = status.st_mode & 0777;
    unsigned wanted = (unsigned)config->server.socket_mode;
    if (actual == wanted) return;
    log_write(LOG_WARNING,
              "%s: socket_mode does not apply to a socket from systemd, and this one has mode "
              "%04o; run `systemctl edit feederd.socket`, and set SocketMode=%04o under [Socket]",
              path, actual, wanted);
}

/* systemd passes its sockets in the order of the unit file, so an endpoint comes before its
 * handover socket. */
static int add_systemd_socket(listeners_t *listeners, void *socket, handover_t *handover, int fd,
                              const struct config *config, struct error *err) {
    struct endpoint endpoint;
    TRY(adopt_systemd_socket(fd, &endpoint, config, err));
    struct listener *owner = owner_of_handover(listeners, &endpoint);
    if (!owner) {
        warn_of_other_mode(&endpoint, config);
        return add_listener(listeners, socket, &endpoint, fd, config, err);
    }
    owner->has_handover = true;
    return handover_listen(handover, fd, err);
}

/* Makes the handover socket beside an ipc endpoint. The endpoint works without one. */
static int add_handover(struct listener *listener, handover_t *handover, struct error *err) {
    const char *endpoint_file = endpoint_path(listener->endpoint.text);
    if (!endpoint_file || listener->has_handover) return 0;
    char path[sizeof listener->own_handover_path];
    snprintf(path, sizeof path, "%s" HANDOVER_SUFFIX, endpoint_file);
    int fd = socket_file_listen_like(path, endpoint_file, err);
    if (fd < 0) {
        log_write(LOG_WARNING, "trainers on %s get no shared memory, and so are slower: %s",
                  listener->endpoint.text, err->message);
        return 0;
    }
    memcpy(listener->own_handover_path, path, sizeof path);
    listener->has_handover = true;
    return handover_listen(handover, fd, err);
}

static bool has_tcp_endpoint(const listeners_t *listeners) {
    for (size_t i = 0; i < listeners->count; i++)
        if (!endpoint_path(listeners->items[i].endpoint.text)) return true;
    return false;
}

int listen_open(listeners_t **out, void *socket, handover_t *handover, const struct config *config,
                struct error *err) {
    int passed = sd_listen_fds(true);
    size_t systemd_count = (size_t)MAX(passed, 0);
    /* Sockets from systemd replace the default endpoint, but not those that the config names. */
    size_t config_count = systemd_count && !config->server.listen ? 0 : config->endpoint_count;

    listeners_t *listeners =
        calloc(1, sizeof *listeners + (systemd_count + config_count) * sizeof(struct listener));
    *out = listeners;
    if (!listeners) return error_memory(err);

    for (size_t i = 0; i < systemd_count; i++)
        TRY(add_systemd_socket(listeners, socket, handover, SD_LISTEN_FDS_START + (int)i, config,
                               err));
    for (size_t i = 0; i < config_count; i++)
        TRY(add_listener(listeners, socket, &config->endpoints[i], NO_FD, config, err));
    for (size_t i = 0; i < listeners->count; i++)
        TRY(add_handover(&listeners->items[i], handover, err));

    if (config->server.secret_key_file && !has_tcp_endpoint(listeners))
        log_write(
            LOG_WARNING,
            "keys guard only TCP endpoints, and there is none; socket_mode guards an ipc socket");
    return 0;
}

void listen_close(listeners_t **handle) {
    listeners_t *listeners = *handle;
    if (!listeners) return;
    for (size_t i = 0; i < listeners->count; i++) {
        const struct listener *listener = &listeners->items[i];
        if (listener->socket_path) unlink(listener->socket_path);
        if (*listener->own_handover_path) unlink(listener->own_handover_path);
        if (listener->locked) {
            unlink(listener->lock_path);
            close(listener->lock_fd);
        }
    }
    free(listeners);
    *handle = NULL;
}
