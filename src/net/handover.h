/* handover: gives a trainer the file descriptor of its stream's shared memory, which ZeroMQ cannot
 * carry. The trainer learns a secret in the reply to its open, connects to a plain Unix socket,
 * sends the secret, and gets the descriptor in return. Loop thread only, and nothing here waits. */
#pragma once
#include <uv.h>

#include "base/error.h"
#include "wire/shared_memory.h"

typedef struct handover handover_t;

/* A descriptor that waits to be fetched. It is embedded in its owner's struct, and all zeros is no
 * offer. */
struct offer {
    handover_t *handover; /* NULL unless it is waiting */
    struct offer *next;
    int fd;
    double expires_at; /* in clock_seconds */
    char secret[HANDOVER_SECRET_LENGTH + 1];
};

/* Returns NULL if out of memory. */
handover_t *handover_new(uv_loop_t *loop);

/* Serves a non-blocking socket that is listening. It takes over fd, even if it fails. */
int handover_listen(handover_t *handover, int fd, struct error *err);

/* Draws a secret, and gives fd to the first client that sends it. It takes over fd, even if it
 * fails, which it does if no socket is being served. */
int handover_offer(handover_t *handover, struct offer *offer, int fd, struct error *err);

/* Closes the descriptor, unless it has been fetched or has expired. */
void handover_withdraw(struct offer *offer);

/* Lets an offer stand until it is fetched or withdrawn, however long that takes. */
void handover_keep_offer(struct offer *offer);

/* The number of descriptors that wait to be fetched. */
size_t handover_waiting(const handover_t *handover);

/* Call a few times a second. It ends the offers and the connections that have waited too long. */
void handover_tick(handover_t *handover);

/* All offers must have been withdrawn. The loop must run once more, to free the connections. Clears
 * *handover, which may be NULL already. */
void handover_close(handover_t **handover);
