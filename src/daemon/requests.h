/* requests: what the daemon does for each operation in docs/protocol.md. Loop thread only. */
#pragma once
#include "monitor/service.h"

/* Carries out one request. It is the router's handler, whose context is a struct service. */
int requests_handle(void *context, const struct address *from, json_t *request, struct error *err);
