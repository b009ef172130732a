/* message: converts the protocol's messages, which are msgpack maps, to and from JSON values, and
 * names the protocol's errors. The daemon and libfeeder both use it. See docs/protocol.md.
 * There is no global state. */
#pragma once
#include <jansson.h>

#include "base/array.h"

enum {
    WIRE_PROTOCOL = 1,              /* the protocol's version */
    WIRE_REQUEST_LIMIT = 256 << 10, /* in bytes */
    WIRE_ALIGNMENT = 64,            /* each column of a batch starts at a multiple of this */
    /* ZeroMQ's high-water mark at both ends, far above any credit window. */
    WIRE_QUEUE_MESSAGES = 1000,
};

/* Sets *message to a JSON object that the caller releases, or to NULL on failure. Safe on hostile
 * bytes: the memory used is at most a fixed multiple of their number. */
int wire_decode(struct span bytes, json_t **message, struct error *err);

/* Replaces the content of out by the encoded message. A NULL message, as from a json_pack that
 * failed, is reported as out of memory. */
int wire_encode(const json_t *message, struct array *out, struct error *err);

/* Fails if an encoded request of this many bytes is above WIRE_REQUEST_LIMIT. */
int wire_check_request_size(size_t size, struct error *err);

struct wire_error {
    int code;         /* a negative errno */
    const char *name; /* the "code" field of an error reply */
};

/* All errors of the protocol, followed by a row whose name is NULL. The first, "failed", also
 * stands for any code or name that is not listed. */
enum { WIRE_ERRORS = 11 };
extern const struct wire_error wire_errors[WIRE_ERRORS + 1];

/* The row of wire_errors for a negative errno; never NULL. */
const struct wire_error *wire_error_for(int code);

/* The negative errno for the name in an error reply. */
int wire_error_code(const char *name);

/* A field of a message, or "" or 0 if it is missing or of another type. The text is the message's.
 */
const char *wire_text(const json_t *message, const char *name);
int64_t wire_int(const json_t *message, const char *name);
