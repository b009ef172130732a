/* link: a client's connection to the daemon, or to one of its replicas at a time. It sends
 * requests, waits for replies, and decides when to fail over and when to give up.
 *
 * Each stream and each query owns a link, with a ZeroMQ context of its own. One thread at a time
 * may use a link. Two error codes stay inside the library: -EAGAIN says that the dataset is
 * loading, and -ECONNRESET that the caller should connect again, which may be to another replica.
 */
#pragma once
#include <sys/types.h>

#include "client/forks.h"
#include "client/handshake.h"
#include "client/replicas.h"
#include "client/reply.h"
#include "client/resolver.h"
#include "client/timers.h"

/* A reply that has been taken from the socket before it was needed. */
struct collected_reply {
    struct collected_reply *next;
    struct reply reply;
};

struct link {
    struct replicas replicas;
    struct handshake handshake;
    struct resolver resolver;
    struct timers timers;
    json_t *fingerprint; /* of the version that requests ask for; NULL for the latest */
    pid_t pid;           /* of the process that made the context */
    void *context;
    void *socket;     /* a DEALER; NULL while disconnected */
    bool has_replied; /* on this socket */
    struct noted_connection connection;
    struct collected_reply *collected; /* a list, the oldest first */
    /* When the address for a host name was chosen, or last found connected; 0 without a name. */
    double address_tried_at;
    int64_t token;        /* in each request; replies with another token are out of date */
    struct array encoded; /* a buffer for requests */
};

/* Reads the user's "name=value" options, and takes endpoint, timeout, fingerprint, server_key and
 * secret_key_file from them. *other_options gets the rest, as an object of texts. It does not
 * connect. After success or failure, call link_free and release *other_options. */
int link_init(struct link *link, const char *const *options, json_t **other_options,
              struct error *err);
void link_free(struct link *link);

/* Unless the user has given a fingerprint, takes the one that this process is pinned to (pins.h).
 */
int link_use_pinned_version(struct link *link, const char *dataset, struct error *err);

/* Makes later requests ask for this version. The link takes a reference of its own. */
void link_set_fingerprint(struct link *link, json_t *fingerprint);

/* Connects to the current replica with a new socket and token, so that nothing from an earlier
 * connection can arrive. It waits for a host name's address as it would for a silent daemon. */
int link_connect(struct link *link, struct error *err);
void link_disconnect(struct link *link);

/* False in a forked child, until the child has made its own connection. */
bool link_connected(const struct link *link);

/* Sends a request, and releases fields. NULL fields mean that memory ran out. A request that cannot
 * be queued is lost without an error, as if the daemon had died with it. */
int link_send(struct link *link, const char *op, json_t *fields, struct error *err);

/* A request that is safe to repeat. It is sent now and then while the daemon is silent. */
struct reminder {
    const char *op;
    json_t *fields; /* borrowed */
};

/* Waits for a reply of this type, passing over signs of life. An error reply becomes the error.
 * After success, call reply_free. */
int link_receive(struct link *link, const char *type, struct reminder reminder, struct reply *reply,
                 struct error *err);

/* Keeps the replies that have come for link_receive, so as to return an error that is behind them.
 */
int link_collect(struct link *link, struct error *err);

/* Makes a query about the link's version of the data: connects if need be, waits while the dataset
 * is loading, and fails over. It borrows fields. The caller releases *answer. */
int link_ask(struct link *link, const char *op, json_t *fields, json_t **answer, struct error *err);

/* Makes a query of one other endpoint, on a connection of its own and with a short timeout. It
 * borrows fields, and discards the answer. */
int link_ask_other(const struct link *link, const char *endpoint, const char *op, json_t *fields,
                   struct error *err);
