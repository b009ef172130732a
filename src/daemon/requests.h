/* requests: what the daemon does for each of the protocol's operations. */
#pragma once
#include "daemon/stream.h"

struct service {
    const struct catalog *catalog;
    struct streams *streams;
    double started_at;
};

/* A router_fn whose context is a struct service. */
int requests_handle(void *context, const struct address *from, json_t *request, struct error *err);
