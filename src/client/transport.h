/* transport: whether a stream asks for shared memory, and what it does if that cannot be had. */
#pragma once
#include "client/link.h"
#include "client/ring_mapping.h"

struct transport {
    int64_t choice;              /* the option "transport" */
    size_t failed_fetches;       /* in a row */
    struct ring_mapping mapping; /* empty unless the stream is open, and in shared memory */
};

/* Takes the option "transport" out of options. */
int transport_init(struct transport *transport, json_t *options, const struct link *link,
                   struct error *err);

/* The field "transport" for an open at the link's current replica: "shm" or NULL. */
const char *transport_request(const struct transport *transport, const struct link *link);

/* Maps the memory that "opened" or "grown" offers, if any. -ECONNRESET asks for another open. */
int transport_start(struct transport *transport, const struct link *link, const json_t *opened,
                    struct error *err);
