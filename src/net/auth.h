/* auth: decides which clients may connect, by their CURVE public keys.
 *
 * When a client connects, ZeroMQ sends a request to our socket in its authentication protocol, ZAP
 * (ZeroMQ RFC 27), and we accept or refuse the key. The router checks the key again at each
 * request, because a reload may have revoked it. Loop thread only. */
#pragma once
#include <jansson.h>

#include "wire/curve_key.h"

/* A zeroed struct accepts no key. */
struct auth {
    json_t *allowed;          /* for each authorized public key, the list of its names */
    size_t rejected_files;    /* in the folder when it was last read, for being no public key */
    void *socket;             /* where ZAP requests arrive; NULL before auth_listen */
    uint64_t refusals;        /* connections refused so far */
    double refusal_logged_at; /* by clock_seconds */
};

/* Replaces the authorized keys by those in a folder. A file that is not a public key is skipped
 * with a warning. If the folder does not exist, the call fails and no key is authorized. If it
 * exists but cannot be read, the call fails and the keys stay as they were. */
int auth_read_keys(struct auth *auth, const char *folder, struct error *err);

/* Opens the ZAP socket in a ZeroMQ context. Call it before any CURVE endpoint is bound: without
 * that socket, ZeroMQ accepts every key. */
int auth_listen(struct auth *auth, void *zmq, struct error *err);

/* Answers one ZAP request, if one is waiting. Never blocks. */
void auth_answer(struct auth *auth);

/* Fails with -EACCES if the key is no longer authorized. An empty key passes, since its client came
 * through an endpoint that needs none. */
int auth_check(const struct auth *auth, const struct curve_key *key, struct error *err);

/* A list such as ["key:alice"], with a name for each file that has the key, in alphabetical order.
 * NULL if the key is not authorized. */
const json_t *auth_names(const struct auth *auth, const struct curve_key *key);

/* Closes the socket and forgets the keys. */
void auth_free(struct auth *auth);
