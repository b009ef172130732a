/* client_name: what a client is called in status, in the log, in limits and in a dataset's readers.
 * That is key:NAME for a CURVE key, user:NAME on ipc, and host:ADDRESS for TCP without keys. */
#pragma once
#include <stdio.h>

#include "base/text.h"

struct client_name {
    char text[272];
};

/* name may have any bytes, and is escaped. */
static inline struct client_name client_name_of(const char *prefix, struct span name) {
    struct client_name result;
    size_t used = (size_t)snprintf(result.text, sizeof result.text, "%s", prefix);
    text_escape(result.text + used, sizeof result.text - used, name);
    return result;
}
