/* handshake: the CURVE keys of a client, and the reason why a TCP connection failed to come about.
 * ZeroMQ tells that reason only to a monitor socket, and would otherwise try again in silence.
 * A link owns its handshake, and only the link's thread uses it. */
#pragma once
#include "wire/curve_key.h"

/* All zeros is a client without keys. */
struct handshake {
    struct curve_key server_key;
    struct curve_key_pair client_keys;
    void *monitor;     /* a ZeroMQ socket while the link is connected over TCP, else NULL */
    unsigned failures; /* handshakes that failed with no cause given, since the last success */
    bool is_connected; /* by TCP, as of the last check */
    bool has_answered; /* a daemon has answered before, so the keys were right then */
};

/* Loads the keys. Where an argument is NULL, FEEDERD_SERVER_KEY or FEEDERD_SECRET_KEY_FILE takes
 * its place. */
int handshake_init(struct handshake *handshake, const char *server_key, const char *secret_key_file,
                   struct error *err);

/* Gives the keys to a socket that is about to connect over TCP, and starts to monitor the socket.
 * id must be unique in the context. Returns false on failure, with errno set. */
bool handshake_start(struct handshake *handshake, void *context, void *socket, int64_t id);

/* Reads the monitor's events without waiting. Returns -EACCES if they show that the daemon will not
 * accept these keys. endpoint is for the message. */
int handshake_check(struct handshake *handshake, const char *endpoint, struct error *err);

/* Closes the monitor, if there is one. Call it before the socket is closed. */
void handshake_stop(struct handshake *handshake, void *socket);
