/* command: what feederctl's commands share. Each returns 0 or a negative errno. */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "feeder.h"

struct invocation {
    bool json;
    const char *dataset, *name; /* the operands, where the command takes them */
    const char **options;       /* NULL-terminated "name=value"; a later one wins */
    const char *format, *out;   /* of export */
    const json_t *own;          /* the options that are for the command itself */
};

int command_status(const struct invocation *call, struct error *err);
int command_top(const struct invocation *call, struct error *err);
int command_keygen(const struct invocation *call, struct error *err);
int command_info(const struct invocation *call, struct error *err);
int command_lookup(const struct invocation *call, struct error *err);
int command_peek(const struct invocation *call, struct error *err);
int command_bench(const struct invocation *call, struct error *err);
int command_export(const struct invocation *call, struct error *err);

static inline int command_failed(const struct feeder_error *failure, struct error *err) {
    return error_set(err, -EIO, "%s", failure->message);
}

static inline const char *command_text_in(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

/* Prints a value as one line of ASCII JSON, and releases it. */
int command_print_json(json_t *value, struct error *err);

/* Takes over the JSON text of a library call, and prints it as it is or with print. */
typedef void command_print_fn(FILE *out, const json_t *value);
int command_show(const struct invocation *call, char *text, command_print_fn *print,
                 struct error *err);
