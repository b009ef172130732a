#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "client/handshake.h"

/* A daemon that dies while shaking hands fails once. */
enum { TELLING_FAILURES = 3 };

static const char *or_environment(const char *value, const char *variable) {
    value = value ? value : getenv(variable);
    return value && *value ? value : NULL;
}

int handshake_init(struct handshake *handshake, const char *server_key, const char *secret_key_file,
                   struct error *err) {
    server_key = or_environment(server_key, "FEEDERD_SERVER_KEY");
    secret_key_file = or_environment(secret_key_file, "FEEDERD_SECRET_KEY_FILE");
    if (!server_key && !secret_key_file) return 0;
    if (!server_key || !secret_key_file)
        return error_set(err, -EINVAL, "server_key and secret_key_file go together; give %s too",
                         server_key ? "secret_key_file, your own NAME.key,"
                                    : "server_key, the daemon's public key,");
    TRY(curve_key_find_public(server_key, &handshake->server_key, err));
    return curve_key_read_pair(secret_key_file, &handshake->identity, err);
}

static bool set_key(void *socket, int option, const struct curve_key *key) {
    return zmq_setsockopt(socket, option, key->text, sizeof key->text) == 0;
}

bool handshake_prepare(struct handshake *handshake, void *context, void *socket, int64_t id) {
    char address[48];
    snprintf(address, sizeof address, "inproc://monitor-%" PRId64, id);
    handshake->failures = 0;
    /* A monitor whose queue is full would block ZeroMQ's thread. */
    return (!*handshake->server_key.text ||
            (set_key(socket, ZMQ_CURVE_SERVERKEY, &handshake->server_key) &&
             set_key(socket, ZMQ_CURVE_PUBLICKEY, &handshake->identity.public_key) &&
             set_key(socket, ZMQ_CURVE_SECRETKEY, &handshake->identity.secret_key))) &&
           (handshake->monitor = zmq_socket(context, ZMQ_PAIR)) &&
           zmq_setsockopt(handshake->monitor, ZMQ_RCVHWM, &(int){0}, sizeof(int)) == 0 &&
           zmq_setsockopt(handshake->monitor, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0 &&
           zmq_socket_monitor(socket, address,
                              ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                                  ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                                  ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL) == 0 &&
           zmq_connect(handshake->monitor, address) == 0;
}

int handshake_check(struct handshake *handshake, const char *endpoint, struct error *err) {
    bool mismatch = false;
    for (uint16_t event; handshake->monitor &&
                         zmq_recv(handshake->monitor, &event, sizeof event, ZMQ_DONTWAIT) > 0;) {
        while (zmq_recv(handshake->monitor, NULL, 0, 0) < 0 && errno == EINTR) continue;
        if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH)
            return error_set(
                err, -EACCES,
                "the key %s is not authorized at %s, or has been revoked; have it added "
                "to the daemon's authorized_keys",
                handshake->identity.public_key.text, endpoint);
        mismatch |= event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL;
        handshake->failures = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED ? 0 : handshake->failures + 1;
    }
    /* Later on, it is more likely a tunnel whose daemon is restarting. */
    if (!mismatch && (handshake->has_met || handshake->failures < TELLING_FAILURES)) return 0;
    return error_set(
        err, -EACCES, "%s broke off the handshake; %s", endpoint,
        *handshake->server_key.text
            ? "check that server_key is its public key, and that it uses keys"
            : "if it is a feederd, it needs a key: give server_key and secret_key_file");
}

void handshake_finish(struct handshake *handshake, void *socket) {
    if (!handshake->monitor) return;
    zmq_socket_monitor(socket, NULL, 0);
    zmq_close(handshake->monitor);
    handshake->monitor = NULL;
}
