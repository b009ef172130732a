#include "client/reply.h"

#include <string.h>

#include "client/results.h"

static const struct required_field {
    const char *reply_type;
    const char *parent; /* the map that holds the field; NULL for the header itself */
    const char *name;
    json_type type;
} required_fields[] = {
    {"info", "info", "fingerprint", JSON_STRING},
    {"status", NULL, "status", JSON_OBJECT},
    {"lookup", NULL, "names", JSON_ARRAY},
    {"lookup", NULL, "total", JSON_INTEGER},
    {"lookup", NULL, "fingerprint", JSON_STRING},
    {"opened", "info", "fingerprint", JSON_STRING},
    {"opened", "state", "epoch", JSON_INTEGER},
    {"opened", "state", "position", JSON_INTEGER},
    {"opened", "state", "options", JSON_OBJECT},
    {"opened", NULL, "columns", JSON_ARRAY},
    {"opened", NULL, "samples", JSON_INTEGER},
    {"opened", NULL, "steps", JSON_INTEGER},
    {"opened", NULL, "bundle_size", JSON_INTEGER},
    {"opened", NULL, "window", JSON_INTEGER},
    {"data", NULL, "epoch", JSON_INTEGER},
    {"data", NULL, "position", JSON_INTEGER},
    {"data", NULL, "count", JSON_INTEGER},
    {"data", NULL, "extents", JSON_ARRAY},
    {"data", "attributes", "global_valid", JSON_ARRAY},
};

/* Reads the frames after the header, and keeps the last. ZeroMQ delivers a message whole, so they
 * have all arrived, and a signal is no reason to stop halfway. */
static int read_payload(zmq_msg_t *payload, void *socket, struct error *err) {
    for (;;) {
        if (zmq_msg_recv(payload, socket, 0) < 0) {
            if (errno != EINTR) return results_wait_failed(err);
        } else if (!zmq_msg_more(payload)) {
            return 0;
        }
    }
}

int reply_read(struct reply *reply, void *socket, struct error *err) {
    reply->header = NULL;
    zmq_msg_init(&reply->payload);
    zmq_msg_t first;
    zmq_msg_init(&first);

    int rc = zmq_msg_recv(&first, socket, 0) < 0 ? results_wait_failed(err) : 0;
    reply->source_fd = rc == 0 ? zmq_msg_get(&first, ZMQ_SRCFD) : -1;
    if (rc == 0 && zmq_msg_more(&first)) rc = read_payload(&reply->payload, socket, err);
    if (rc == 0) {
        struct span bytes = {.data = zmq_msg_data(&first), .size = zmq_msg_size(&first)};
        rc = wire_decode(bytes, &reply->header, err);
    }
    zmq_msg_close(&first);
    if (rc < 0) reply_free(reply);
    return rc;
}

void reply_free(struct reply *reply) {
    json_decref(reply->header);
    zmq_msg_close(&reply->payload);
}

void reply_move(struct reply *to, struct reply *from) {
    to->header = from->header;
    to->source_fd = from->source_fd;
    zmq_msg_init(&to->payload);
    zmq_msg_move(&to->payload, &from->payload);
}

bool reply_has_type(const struct reply *reply, const char *type) {
    return strcmp(wire_text(reply->header, "type"), type) == 0;
}

static bool has_field(const json_t *header, const struct required_field *field) {
    const json_t *parent = field->parent ? json_object_get(header, field->parent) : header;
    const json_t *value = json_object_get(parent, field->name);
    return value && json_typeof(value) == field->type;
}

int reply_check(const struct reply *reply, const char *type, struct error *err) {
    if (!reply_has_type(reply, type))
        return error_set(err, -EPROTO, "the daemon sent something other than '%s'", type);
    for (size_t i = 0; i < COUNT_OF(required_fields); i++) {
        const struct required_field *field = &required_fields[i];
        if (strcmp(field->reply_type, type) == 0 && !has_field(reply->header, field))
            return error_set(err, -EPROTO, "the daemon sent '%s' without a valid '%s'", type,
                             field->name);
    }
    return 0;
}
