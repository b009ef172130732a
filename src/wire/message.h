/* message: the protocol's msgpack maps, to and from JSON values. See docs/protocol.md. */
#pragma once
#include <jansson.h>

#include "base/array.h"

enum {
    WIRE_PROTOCOL = 1,
    WIRE_REQUEST_LIMIT = 64 << 10,
    WIRE_ALIGNMENT = 64,
    /* The high-water mark of both ends, far above any credit window. */
    WIRE_QUEUE_MESSAGES = 1000,
};

/* Safe on hostile bytes: memory is bounded by a multiple of their number. */
int wire_decode(struct span bytes, json_t **message, struct error *err);

/* Replaces the content of out. */
int wire_encode(const json_t *message, struct array *out, struct error *err);

int wire_check_request_size(size_t size, struct error *err);

/* The "code" of an error reply, and its negative errno. The first stands for any other, and the
 * last has no name. */
enum { WIRE_ERRORS = 11 };
extern const struct wire_error {
    int code;
    const char *name;
} wire_errors[WIRE_ERRORS + 1];

const struct wire_error *wire_error_for(int code);
int wire_error_code(const char *name);

/* A field of a message; "" or 0 if it is missing or of another type. */
const char *wire_text(const json_t *message, const char *name);
int64_t wire_int(const json_t *message, const char *name);
