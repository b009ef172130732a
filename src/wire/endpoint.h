/* endpoint: the ZeroMQ addresses that the daemon and its clients accept, and the default ones.
 * There is no global state. */
#pragma once
#include <limits.h>
#include <sys/un.h>

#include "base/error.h"

/* The socket of a daemon that runs as a system service. */
#define ENDPOINT_SYSTEM "ipc:///run/feederd/feederd.sock"

struct endpoint {
    char text[PATH_MAX + 8]; /* with space for a scheme in front of any path */
};

/* Gives the socket in the user's runtime folder: $XDG_RUNTIME_DIR, or else /tmp/feederd-<uid>.
 * Fails if that folder belongs to another user, who could then pose as the daemon. endpoint is
 * filled even then. */
int endpoint_of_user(struct endpoint *endpoint, struct error *err);

/* The path of an ipc:// endpoint, as a pointer into endpoint. NULL for any other scheme. */
const char *endpoint_path(const char *endpoint);

/* Accepts one endpoint: ipc://PATH, within the kernel's limit on its length, or tcp://HOST:PORT. */
int endpoint_check(const char *endpoint, struct error *err);

/* Fills the address of the Unix socket at path. Fails if the path is too long for one. */
int endpoint_unix_address(struct sockaddr_un *address, const char *path, struct error *err);
