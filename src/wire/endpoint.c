#include "wire/endpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"

int endpoint_of_user(struct endpoint *endpoint, struct error *err) {
    char fallback[64];
    snprintf(fallback, sizeof fallback, "/tmp/feederd-%u", (unsigned)getuid());
    const char *folder = getenv("XDG_RUNTIME_DIR");
    if (!folder || !*folder) folder = fallback;
    snprintf(endpoint->text, sizeof endpoint->text, "ipc://%s/feederd.sock", folder);
    struct stat status;
    if (lstat(folder, &status) == 0 && status.st_uid != getuid())
        return error_set(err, -EACCES,
                         "the runtime folder %s belongs to another user; set XDG_RUNTIME_DIR, or "
                         "name an endpoint",
                         folder);
    return 0;
}

/* What follows the scheme, or NULL if the endpoint has another scheme. */
static const char *after_scheme(const char *endpoint, const char *scheme) {
    size_t length = strlen(scheme);
    return strncmp(endpoint, scheme, length) == 0 ? endpoint + length : NULL;
}

const char *endpoint_path(const char *endpoint) {
    return after_scheme(endpoint, "ipc://");
}

/* "@" starts an abstract socket, which has no permissions, and for "*" ZeroMQ picks a random name.
 */
static bool is_socket_file(const char *path) {
    return path[0] != '\0' && path[0] != '@' && path[0] != '*';
}

static bool is_host_and_port(const char *address) {
    const char *colon = strrchr(address, ':'); /* the last, since an IPv6 host has colons too */
    if (!colon || colon == address || strpbrk(address, ",; /")) return false;
    int64_t port;
    return number_parse_int(span_of(colon + 1), &port) && port >= 1 && port <= UINT16_MAX;
}

int endpoint_unix_address(struct sockaddr_un *address, const char *path, struct error *err) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    size_t limit = sizeof address->sun_path - 1;
    if (length > limit)
        return error_set(
            err, -EINVAL,
            "the socket path %s has %zu bytes, and the limit is %zu; choose a shorter one", path,
            length, limit);
    memcpy(address->sun_path, path, length);
    return 0;
}

int endpoint_check(const char *endpoint, struct error *err) {
    const char *path = endpoint_path(endpoint);
    struct sockaddr_un unused;
    if (path) TRY(endpoint_unix_address(&unused, path, err));
    if (path && is_socket_file(path)) return 0;
    const char *address = after_scheme(endpoint, "tcp://");
    if (address && is_host_and_port(address)) return 0;
    return error_set(err, -EINVAL,
                     "'%s' is not an endpoint; write ipc:///path/to/socket or tcp://host:port, "
                     "with commas between several",
                     excerpt(span_of(endpoint)).text);
}
