/* handshake: a client's CURVE keys, and why a TCP connection failed to come about. ZeroMQ tells
 * that only to a monitor, and would otherwise try again in silence. */
#pragma once
#include "wire/curve_key.h"

/* All zeros is a client without keys. */
struct handshake {
    struct curve_key server_key;
    struct curve_key_pair identity;
    void *monitor;
    unsigned failures; /* without a cause given, since the last success */
    bool has_met;      /* a daemon has answered, so the keys were right then */
};

/* Each is NULL for the environment's. */
int handshake_init(struct handshake *handshake, const char *server_key, const char *secret_key_file,
                   struct error *err);

/* For a socket that is about to connect over TCP; false on failure. id is unique in the context. */
bool handshake_prepare(struct handshake *handshake, void *context, void *socket, int64_t id);

/* -EACCES if the daemon will not have these keys. */
int handshake_check(struct handshake *handshake, const char *endpoint, struct error *err);

/* Before the socket is closed. */
void handshake_finish(struct handshake *handshake, void *socket);
