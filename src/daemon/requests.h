/* requests: what the daemon does for each of the protocol's operations. */
#pragma once
#include "monitor/service.h"

/* A router_fn whose context is a struct service. */
int requests_handle(void *context, const struct address *from, json_t *request, struct error *err);
