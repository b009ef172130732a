/* listen: binds the daemon's endpoints, without replacing a socket or file of another program. */
#pragma once
#include "config/config.h"

typedef struct listeners listeners_t;

/* Binds a ZeroMQ socket to the sockets that systemd has passed, and to the config's endpoints. It
 * changes the umask for a moment, so nothing else may be creating files. Call listen_close after
 * success or failure, once the socket is closed. */
int listen_open(listeners_t **listeners, void *socket, const struct config *config,
                struct error *err);
void listen_close(listeners_t **listeners);
