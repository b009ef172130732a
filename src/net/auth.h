/* auth: which CURVE keys may connect. ZeroMQ asks through ZAP (its RFC 27) as a peer connects, and
 * the router asks again at each request, since a key may have been revoked since. Loop thread only.
 */
#pragma once
#include <jansson.h>

#include "wire/curve_key.h"

/* All zeros admits no key. */
struct auth {
    json_t *allowed; /* has a member for each public key */
    void *socket;
    uint64_t refusals;
    double logged_at;
};

/* Reads a folder of public keys. A file that is not one is passed over, with a warning; if the
 * folder is there but cannot be read, the keys stay as they were. */
int auth_read_keys(struct auth *auth, const char *folder, struct error *err);

/* Before any CURVE endpoint is bound: without it, ZeroMQ would accept any key. */
int auth_listen(struct auth *auth, void *zmq, struct error *err);

/* Answers a question that the socket has ready. */
void auth_answer(struct auth *auth);

/* A peer without a key has come through an endpoint that needs none. */
int auth_check(const struct auth *auth, const struct curve_key *key, struct error *err);
void auth_free(struct auth *auth);
