/* listen: binds the daemon's endpoints, without replacing a socket or file of another program. */
#pragma once
#include "config/config.h"
#include "net/handover.h"

typedef struct listeners listeners_t;

/* Binds a ZeroMQ socket to the sockets that systemd has passed, and to the config's endpoints. The
 * handover gets a socket beside each ipc endpoint. This changes the umask for a moment, so no other
 * thread may be creating files. Call listen_close after success or failure. */
int listen_open(listeners_t **listeners, void *socket, handover_t *handover,
                const struct config *config, struct error *err);

/* Removes the socket files and lock files that listen_open made. Close the ZeroMQ socket first.
 * Clears *listeners, which may be NULL already. */
void listen_close(listeners_t **listeners);
