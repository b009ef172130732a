/* helper: one Python process that runs a tokenizer, and the messages to and from it.
 * src/python/feederd/_subwords/service.py is the other end. One thread at a time may use a helper.
 */
#pragma once
#include <jansson.h>

#include "base/array.h"

typedef struct helper helper_t;

/* python is a path, or a name to find in PATH. It must outlive *helper, which is NULL on failure.
 */
int helper_start(helper_t **helper, const char *python, struct error *err);

/* Ends the process, and clears *helper, which may be NULL already. */
void helper_stop(helper_t **helper);

struct helper_request {
    json_t *fields;           /* with the name of the request as "op"; NULL if out of memory */
    const struct span *texts; /* [count] */
    size_t count;
};

/* Sends a request, releases its fields, and waits for the reply. On success the caller releases
 * *reply, and payload has the rest of it. After a failure the helper is good only for stopping. */
int helper_ask(helper_t *helper, struct helper_request request, json_t **reply,
               struct array *payload, struct error *err);

/* The error for a reply that is not as its request calls for. */
#define helper_explain_nonsense(err)                                                               \
    error_set(err, -EPROTO,                                                                        \
              "its helper process gave a reply that makes no sense; install the same version of "  \
              "the Python package as of the daemon")
