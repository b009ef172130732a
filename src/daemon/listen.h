/* listen: which endpoints may be served, and binding them without taking what is not ours. */
#pragma once
#include <sys/types.h>

#include "wire/endpoint.h"

/* Checks an endpoint from the config, and makes an ipc path absolute from folder. */
int listen_resolve(struct endpoint *endpoint, const char *text, const char *folder,
                   bool allow_insecure, struct error *err);

struct listener {
    const char *path; /* of the ipc socket, once it is ours to remove */
    bool locked;
    int lock;
    char lock_path[PATH_MAX + 16];
};

/* Binds a ZeroMQ socket. It changes the umask for a moment, so nothing else may be creating files.
 * Call listen_release on the zeroed listener after success or failure. */
int listen_bind(struct listener *listener, void *socket, const char *endpoint, mode_t mode,
                struct error *err);
void listen_release(struct listener *listener);
