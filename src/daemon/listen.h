/* listen: which endpoints may be served, and binding them without taking what is not ours. */
#pragma once
#include "daemon/config.h"

/* Checks an endpoint from the config, and makes an ipc path absolute from folder. */
int listen_resolve(struct endpoint *endpoint, const char *text, const char *folder, bool may_expose,
                   struct error *err);

typedef struct listeners listeners_t;

/* Binds a ZeroMQ socket to the sockets that systemd has passed, and to the config's endpoints. It
 * changes the umask for a moment, so nothing else may be creating files. Call listen_close after
 * success or failure, once the socket is closed. */
int listen_open(listeners_t **listeners, void *socket, const struct config *config,
                struct error *err);
void listen_close(listeners_t **listeners);
