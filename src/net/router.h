/* router: the daemon's ZeroMQ ROUTER socket, driven by the libuv loop. It decodes each request,
 * passes it to a handler, and sends replies. Loop thread only. */
#pragma once
#include <uv.h>

#include "config/config.h"
#include "net/handover.h"
#include "wire/message.h"

/* A client's connection, identified by ZeroMQ's routing id. */
struct peer {
    size_t size;
    unsigned char id[255];
};

/* Where a request came from, and so where its replies go. */
struct address {
    struct peer peer;
    int64_t token;        /* copied into replies, so the client can match them to its request */
    struct curve_key key; /* the client's public key; empty if its endpoint needs none */
};

/* Memory that ZeroMQ sends without a copy. It calls release exactly once, on any thread. */
struct payload {
    void *data;
    size_t size;
    void (*release)(void *data, void *context);
    void *context;
};

typedef struct router router_t;

/* Handles one well-formed request, which it only borrows. If it fails, the router sends err to the
 * client as an error reply. */
typedef int router_fn(void *context, const struct address *from, json_t *request,
                      struct error *err);

/* Listens on the config's endpoints. Call router_close after success or failure. */
int router_open(router_t **router, uv_loop_t *loop, const struct config *config, router_fn *handle,
                void *context, struct error *err);

/* Releases every payload before it returns, and clears *router, which may be NULL already. The loop
 * must run once more, to free the router. */
void router_close(router_t **router);

/* Sends a reply of the given type. It takes ownership of fields and of payload, which may be NULL,
 * even if it fails. Returns false if the client is gone or has stopped reading. Never blocks. */
bool router_send(router_t *router, const struct address *to, const char *type, json_t *fields,
                 const struct payload *payload);

/* Sends err as an error reply, and counts it. */
void router_send_error(router_t *router, const struct address *to, const struct error *err);

/* The number of replies sent with this error. For "denied" it includes refused connections. */
uint64_t router_refusals(const router_t *router, const struct wire_error *error);

/* What serves the sockets beside the router's ipc endpoints. */
handover_t *router_handover(const router_t *router);

/* Replaces the authorized keys by those in a folder; see auth_read_keys. */
int router_read_keys(router_t *router, const char *folder, struct error *err);

/* Fails with -EACCES if the client's key has been revoked since it connected. */
int router_check_key(const router_t *router, const struct address *address, struct error *err);
