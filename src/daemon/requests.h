/* requests: what the daemon does for each of the protocol's operations. */
#pragma once
#include "daemon/catalog.h"
#include "daemon/stream.h"

struct service {
    struct catalog *catalog;
    struct streams *streams;
    double started_at;
    uint64_t reloads;
    struct error config_error; /* of the last reload; its code is 0 after success */
};

/* A router_fn whose context is a struct service. */
int requests_handle(void *context, const struct address *from, json_t *request, struct error *err);
