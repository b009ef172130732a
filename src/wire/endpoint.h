/* endpoint: the addresses that both ends accept, and the default ones. */
#pragma once
#include <limits.h>

#include "base/error.h"

#define ENDPOINT_SYSTEM "ipc:///run/feederd/feederd.sock"

struct endpoint {
    char text[PATH_MAX + 8];
};

/* The socket in the user's runtime folder: $XDG_RUNTIME_DIR, or else /tmp/feederd-<uid>.
 * Fails if that folder exists and is someone else's. */
int endpoint_of_user(struct endpoint *endpoint, struct error *err);

/* The file of an ipc:// endpoint; NULL for any other. */
const char *endpoint_path(const char *endpoint);

/* Accepts ipc://PATH, within the kernel's limit on its length, and tcp://HOST:PORT. */
int endpoint_check(const char *endpoint, struct error *err);
