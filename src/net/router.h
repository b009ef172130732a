/* router: the daemon's ZeroMQ ROUTER socket, driven by the libuv loop. It decodes each request,
 * passes it to a handler, and sends replies. Loop thread only. */
#pragma once
#include <uv.h>

#include "config/config.h"
#include "net/address.h"
#include "net/handover.h"
#include "wire/message.h"

/* Memory that ZeroMQ sends without a copy. It calls release exactly once, on any thread. */
struct payload {
    void *data;
    size_t size;
    void (*release)(void *data, void *context);
    void *context;
};

typedef struct router router_t;

struct router_calls {
    void *context;
    /* Handles one well-formed request, which it only borrows. If it fails, the router sends err to
     * the client as an error reply. */
    int (*handle)(void *context, const struct address *from, json_t *request, struct error *err);
    /* A user's name or groups have been looked up, and may have changed. */
    void (*names_changed)(void *context);
};

/* Listens on the config's endpoints. Call router_close after success or failure. */
int router_open(router_t **router, uv_loop_t *loop, const struct config *config,
                struct router_calls calls, struct error *err);

/* Releases every payload before it returns, and clears *router, which may be NULL already. The loop
 * must run once more, to free the router. */
void router_close(router_t **router);

/* Sends a reply of the given type. It takes ownership of fields and of payload, which may be NULL,
 * even if it fails. Returns false if the client is gone or has stopped reading. Never blocks. */
bool router_send(router_t *router, const struct address *to, const char *type, json_t *fields,
                 const struct payload *payload);

/* Sends a sign of life, unless the client has a full queue of unread messages. Returns false if the
 * client is gone. */
bool router_send_alive(router_t *router, const struct address *to);

/* Sends err as an error reply, and counts it. */
void router_send_error(router_t *router, const struct address *to, const struct error *err);

/* The number of replies sent with this error. For "denied" it includes refused connections. */
uint64_t router_refusals(const router_t *router, const struct wire_error *error);

/* What serves the sockets beside the router's ipc endpoints. */
handover_t *router_handover(const router_t *router);

/* Replaces the authorized keys by those in a folder; see auth_read_keys. */
int router_read_keys(router_t *router, const char *folder, struct error *err);

struct key_counts {
    size_t authorized;
    size_t rejected; /* files that are no public key */
};
struct key_counts router_key_counts(const router_t *router);

/* Fails with -EACCES if the client's key has been revoked since it connected. */
int router_check_key(const router_t *router, const struct address *address, struct error *err);

/* The list of all names that a client goes by now, with its own first, and then any of its groups.
 * NULL for one that has neither a key nor a user. It is valid until the loop goes on. */
const json_t *router_client_names(const router_t *router, const struct address *address);

/* Whether that list may be about to change. */
bool router_is_looking_up(const router_t *router, const struct address *address);

/* Has the names and groups of users looked up again. */
void router_expire_names(router_t *router);

/* Call a few times a second. */
void router_tick(router_t *router);
