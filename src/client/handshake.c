#include "client/handshake.h"

#include <assert.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

enum {
    /* One unexplained failure may be a daemon that died in mid-handshake. This many are not. */
    FAILURE_LIMIT = 3,
    MONITORED_EVENTS = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_DISCONNECTED |
                       ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                       ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL,
};

/* Returns NULL if neither has a value. */
static const char *given_or_environment(const char *given, const char *variable) {
    const char *value = given ? given : getenv(variable);
    return value && *value ? value : NULL;
}

/* Returns the path itself or, if it starts with "~/", its expansion in buffer. */
static const char *expand_home(const char *path, char buffer[PATH_MAX]) {
    const char *home = getenv("HOME");
    if (!home || strncmp(path, "~/", 2) != 0) return path;
    int length = snprintf(buffer, PATH_MAX, "%s%s", home, path + 1);
    return length < PATH_MAX ? buffer : path;
}

int handshake_init(struct handshake *handshake, const char *server_key, const char *secret_key_file,
                   struct error *err) {
    server_key = given_or_environment(server_key, "FEEDERD_SERVER_KEY");
    secret_key_file = given_or_environment(secret_key_file, "FEEDERD_SECRET_KEY_FILE");
    if (!server_key && !secret_key_file) return 0;
    if (!server_key || !secret_key_file) {
        const char *missing = server_key ? "secret_key_file, your own NAME.key,"
                                         : "server_key, the daemon's public key,";
        return error_set(err, -EINVAL, "server_key and secret_key_file go together; give %s too",
                         missing);
    }
    char buffer[PATH_MAX];
    TRY(curve_key_find_public(expand_home(server_key, buffer), &handshake->server_key, err));
    return curve_key_read_pair(expand_home(secret_key_file, buffer), &handshake->client_keys, err);
}

static bool has_keys(const struct handshake *handshake) {
    return handshake->server_key.text[0] != '\0';
}

static bool set_key(void *socket, int option, const struct curve_key *key) {
    return zmq_setsockopt(socket, option, key->text, sizeof key->text) == 0;
}

static bool set_keys(const struct handshake *handshake, void *socket) {
    return set_key(socket, ZMQ_CURVE_SERVERKEY, &handshake->server_key) &&
           set_key(socket, ZMQ_CURVE_PUBLICKEY, &handshake->client_keys.public_key) &&
           set_key(socket, ZMQ_CURVE_SECRETKEY, &handshake->client_keys.secret_key);
}

bool handshake_start(struct handshake *handshake, void *context, void *socket, int64_t id) {
    assert(!handshake->monitor);
    handshake->failures = 0;
    handshake->is_connected = false;
    if (has_keys(handshake) && !set_keys(handshake, socket)) return false;
    handshake->monitor = zmq_socket(context, ZMQ_PAIR);
    if (!handshake->monitor) return false;

    char address[48];
    snprintf(address, sizeof address, "inproc://monitor-%" PRId64, id);
    const int unlimited = 0; /* a monitor whose queue is full would block ZeroMQ's thread */
    const int linger_ms = 0;
    return zmq_setsockopt(handshake->monitor, ZMQ_RCVHWM, &unlimited, sizeof unlimited) == 0 &&
           zmq_setsockopt(handshake->monitor, ZMQ_LINGER, &linger_ms, sizeof linger_ms) == 0 &&
           zmq_socket_monitor(socket, address, MONITORED_EVENTS) == 0 &&
           zmq_connect(handshake->monitor, address) == 0;
}

/* Returns false if no event is waiting. An event has two frames: the first starts with its number,
 * and the second is an address, which is discarded. */
static bool next_event(void *monitor, uint16_t *event) {
    if (zmq_recv(monitor, event, sizeof *event, ZMQ_DONTWAIT) <= 0) return false;
    while (zmq_recv(monitor, NULL, 0, 0) < 0 && errno == EINTR) continue;
    return true;
}

int handshake_check(struct handshake *handshake, const char *endpoint, struct error *err) {
    if (!handshake->monitor) return 0;
    bool protocols_differ = false;
    uint16_t event;
    while (next_event(handshake->monitor, &event)) {
        if (event == ZMQ_EVENT_CONNECTED || event == ZMQ_EVENT_DISCONNECTED) {
            handshake->is_connected = event == ZMQ_EVENT_CONNECTED;
            continue;
        }
        if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH && has_keys(handshake))
            return error_set(err, -EACCES,
                             "the key %s is not authorized at %s, or has been revoked; have it "
                             "added to the daemon's authorized_keys",
                             handshake->client_keys.public_key.text, endpoint);
        if (event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL) protocols_differ = true;
        handshake->failures = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED ? 0 : handshake->failures + 1;
    }

    /* Once the keys have worked, repeated failures more likely come from a tunnel whose daemon is
     * restarting. */
    bool keeps_failing = !handshake->has_answered && handshake->failures >= FAILURE_LIMIT;
    if (!protocols_differ && !keeps_failing) return 0;
    const char *remedy =
        has_keys(handshake)
            ? "check that server_key is its public key, and that it uses keys"
            : "if it is a feederd, it needs a key: give server_key and secret_key_file";
    return error_set(err, -EACCES, "%s broke off the handshake; %s", endpoint, remedy);
}

void handshake_stop(struct handshake *handshake, void *socket) {
    if (!handshake->monitor) return;
    zmq_socket_monitor(socket, NULL, 0);
    zmq_close(handshake->monitor);
    handshake->monitor = NULL;
}
