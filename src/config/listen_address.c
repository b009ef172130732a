#include "config/listen_address.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/path.h"

static bool is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
    return strcmp(host, "[::1]") == 0 || strcmp(host, "lo") == 0;
}

int listen_address_resolve(struct endpoint *endpoint, const char *text, const char *folder,
                           bool may_expose, struct error *err) {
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
    if (!is_loopback(host) && !may_expose)
        return error_set(err, -EINVAL,
                         "%s would let anyone who can reach it read the data, unencrypted; listen "
                         "on 127.0.0.1, or set secret_key_file and authorized_keys, or set "
                         "allow_insecure: true on a trusted network",
                         text);
    snprintf(endpoint->text, sizeof endpoint->text, "tcp://%.256s%.16s", host, port);
    return 0;
}
