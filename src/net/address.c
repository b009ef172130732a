#include "net/address.h"

#include <string.h>

#include "base/number.h"

/* For an ipc socket, ZeroMQ gives the peer's address as "localhost:UID:GID:PID". */
static bool parse_credentials(struct span text, struct credentials *credentials) {
    int64_t uid;
    int64_t gid;
    if (!span_spells(span_take(&text, ":"), "localhost")) return false;
    if (!number_parse_int(span_take(&text, ":"), &uid)) return false;
    if (!number_parse_int(span_take(&text, ":"), &gid)) return false;
    *credentials = (struct credentials){.uid = (uid_t)uid, .gid = (gid_t)gid};
    return true;
}

static const char *property_of(const zmq_msg_t *frame, const char *name) {
    const char *value = zmq_msg_gets(frame, name);
    return value ? value : "";
}

/* A client can add properties of its own in its handshake, but not replace those that ZeroMQ sets.
 * ZeroMQ always sets Peer-Address. It sets User-Id only where it has checked a key. */
void address_read_sender(struct address *address, const zmq_msg_t *frame, bool uses_keys) {
    struct span host = span_of(property_of(frame, "Peer-Address"));
    address->is_local = parse_credentials(host, &address->credentials);
    if (address->is_local) {
        snprintf(address->client.text, sizeof address->client.text, "user:%u",
                 address->credentials.uid);
        return;
    }
    address->client = client_name_of("host:", host);
    if (uses_keys)
        snprintf(address->key.text, sizeof address->key.text, "%s", property_of(frame, "User-Id"));
}
