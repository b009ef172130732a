#include "wire/endpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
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

const char *endpoint_path(const char *endpoint) {
    return strncmp(endpoint, "ipc://", 6) == 0 ? endpoint + 6 : NULL;
}

int endpoint_check(const char *endpoint, struct error *err) {
    const char *path = endpoint_path(endpoint), *colon = strrchr(endpoint, ':');
    size_t limit = sizeof(struct sockaddr_un){0}.sun_path - 1;
    if (path && strlen(path) > limit)
        return error_set(
            err, -EINVAL,
            "the socket path %s has %zu bytes, and the limit is %zu; choose a shorter one", path,
            strlen(path), limit);
    /* "@" is an abstract socket, which has no permissions; ZeroMQ names "*" at random. */
    if (path && path[0] && path[0] != '@' && path[0] != '*') return 0;
    int64_t port;
    if (strncmp(endpoint, "tcp://", 6) == 0 && colon > endpoint + 6 &&
        !strpbrk(endpoint + 6, ",; /") && number_parse_int(span_of(colon + 1), &port) && port > 0 &&
        port < 65536)
        return 0;
    return error_set(err, -EINVAL,
                     "'%s' is not an endpoint; write ipc:///path/to/socket or tcp://host:port, "
                     "with commas between several",
                     excerpt(span_of(endpoint)).text);
}
