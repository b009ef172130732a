/* link: a client's way to the daemon: one DEALER socket at a time, and the patience for silence. */
#pragma once
#include <sys/types.h>
#include <zmq.h>

#include "base/options.h"
#include "client/handshake.h"
#include "client/replicas.h"
#include "feeder.h"
#include "wire/message.h"

struct link {
    struct replicas replicas;
    struct handshake handshake;
    int64_t timeout_ms;
    json_t *options;     /* those that are not the link's own */
    json_t *fingerprint; /* that requests ask for, or NULL */
    pid_t pid;           /* that made the context */
    void *context, *socket;
    int64_t token;
    struct array encoded;
    size_t bundle_size; /* the most that one reply may hold, beside its header */
    /* Seconds of waiting, which add up over waits that signals cut short: */
    double silent; /* for any daemon to be of use */
    double quiet;  /* for this one to say anything */
    double idle;   /* for this one to send more than signs of life */
    double unreminded;
    size_t impatience; /* replicas left since the last bundle, that may be just slow */
};

struct reply {
    json_t *header;
    zmq_msg_t payload; /* empty unless the reply is data */
};

/* Reads "name=value" options. Call link_free after success or failure. */
int link_init(struct link *link, const char *const *options, struct error *err);
void link_free(struct link *link);

/* Hangs up, and connects with a fresh socket and token, so nothing from before can arrive. */
int link_dial(struct link *link, struct error *err);
void link_hang_up(struct link *link);
bool link_connected(const struct link *link); /* false after a fork */

/* Takes over fields. A request that cannot be queued is lost, as if the daemon had died with it. */
int link_send(struct link *link, const char *op, json_t *fields, struct error *err);

/* Waits for a reply other than a sign of life, and sends a copy of the reminder now and then
 * meanwhile. An error reply becomes the error, and -ECONNRESET asks to dial again, perhaps
 * another replica. After success, call reply_free. */
int link_receive(struct link *link, const char *reminder_op, json_t *reminder, struct reply *reply,
                 struct error *err);
void reply_free(struct reply *reply);

/* A request that changes nothing, on a link that is connected. Takes over fields, and waits while
 * the dataset is loading. The caller releases *answer. */
int link_ask(struct link *link, const char *op, json_t *fields, json_t **answer, struct error *err);

/* Asks one endpoint, with little patience, and tells only how that ended. */
int link_ask_aside(const struct link *link, const char *endpoint, const char *op, json_t *fields,
                   struct error *err);

/* Between two tries at a request that has to wait. */
int link_pause(unsigned tries, struct error *err);

/* The end of every public call: copies a failure to the caller. */
int link_result(int rc, const struct error *err, struct feeder_error *error);

/* As ASCII JSON that the caller frees. */
int link_dump(const json_t *value, char **json, struct error *err);
