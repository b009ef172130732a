/* router: the ZeroMQ ROUTER socket, driven by the libuv loop. Loop thread only. */
#pragma once
#include <uv.h>

#include "config/config.h"
#include "wire/message.h"

/* A connection, by its routing id. */
struct peer {
    size_t size;
    unsigned char id[255];
};

/* Where a reply goes: the token lets the client tell it from replies to earlier requests. */
struct address {
    struct peer peer;
    int64_t token;
    struct curve_key key; /* that the peer connected with */
};

/* Memory that ZeroMQ sends without a copy. It calls release exactly once, on any thread. */
struct payload {
    void *data;
    size_t size;
    void (*release)(void *data, void *context);
    void *context;
};

typedef struct router router_t;

/* Gets each well-formed request. A failure is sent back as an error reply. */
typedef int router_fn(void *context, const struct address *from, json_t *request,
                      struct error *err);

/* Call router_close after success or failure. */
int router_open(router_t **router, uv_loop_t *loop, const struct config *config, router_fn *handle,
                void *context, struct error *err);

/* Releases every payload before it returns. The loop must run once more, to free the router. */
void router_close(router_t **router);

/* Sends fields, which it takes over, as a reply of the given type; payload may be NULL.
 * False if the peer is gone or has stopped reading. Never blocks. */
bool router_send(router_t *router, const struct address *to, const char *type, json_t *fields,
                 const struct payload *payload);
void router_send_error(router_t *router, const struct address *to, const struct error *err);

/* How often it has given that answer, or has refused a connection for that cause. */
uint64_t router_refusals(const router_t *router, const struct wire_error *error);

/* As auth_read_keys and auth_check. */
int router_read_keys(router_t *router, const char *folder, struct error *err);
int router_check_key(const router_t *router, const struct address *address, struct error *err);
