/* command: the commands of feederctl, and the helpers that they share. feederctl runs one command,
 * on one thread, and talks to the daemon only through libfeeder. */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "base/options.h"
#include "feeder.h"

/* A parsed command line. main owns everything that it points to. */
struct invocation {
    bool json;           /* whether --json was given */
    const char *dataset; /* NULL for a command that takes none */
    const char *name;    /* of the lookup, or of the key pair for keygen; otherwise NULL */
    const char *format;  /* --format, for export */
    const char *out;     /* --out, for export */

    /* The "name=value" options for libfeeder, NULL-terminated. A later one overrides an earlier. */
    const char **options;
    /* An object with the options for the command itself, such as the seconds of bench. */
    json_t *command_options;
};

/* Each command prints its result to standard output, and leaves a failure for main to print. */
int command_status(const struct invocation *call, struct error *err);
int command_top(const struct invocation *call, struct error *err);
int command_reload(const struct invocation *call, struct error *err);
int command_keygen(const struct invocation *call, struct error *err);
int command_info(const struct invocation *call, struct error *err);
int command_lookup(const struct invocation *call, struct error *err);
int command_peek(const struct invocation *call, struct error *err);
int command_bench(const struct invocation *call, struct error *err);
int command_export(const struct invocation *call, struct error *err);

/* Copies the message of a failed libfeeder call to err, and returns a negative code. */
static inline int command_failed(const struct feeder_error *failure, struct error *err) {
    return error_set(err, -EIO, "%s", failure->message);
}

/* A member of an object, or "" if it is missing or not a string. */
const char *command_text_in(const json_t *object, const char *name);

/* A member of an object, or 0 if it is missing or not a number. */
double command_number_in(const json_t *object, const char *name);

/* Asks for the daemon's status, which the caller releases. */
int command_get_status(const struct invocation *call, json_t **status, struct error *err);

/* Whether a "name=value" option has the same name as other, which is "name=value" or "name=". */
bool command_same_option(const char *option, const char *other);

/* Reads a command's only option from call->command_options. Its field must be an int64_t. */
int command_read_option(const struct invocation *call, struct option_spec spec, int64_t *value,
                        struct error *err);

/* Parses the JSON text that a libfeeder call returned, and frees the text. The caller releases
 * *value. */
int command_parse_reply(char *text, json_t **value, struct error *err);

/* Prints a value as one line of ASCII JSON, and releases it. NULL is reported as out of memory. */
int command_print_json(json_t *value, struct error *err);

/* Prints a reply in a form for people to read. */
typedef void command_print_fn(FILE *out, const json_t *value);

/* Prints the JSON text that a libfeeder call returned, and frees the text. With --json it is
 * printed unchanged, and otherwise by print. */
int command_print_reply(const struct invocation *call, char *text, command_print_fn *print,
                        struct error *err);
