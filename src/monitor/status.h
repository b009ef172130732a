/* status: a snapshot of the daemon, its datasets and its streams, as docs/protocol.md describes it.
 * Loop thread only. */
#pragma once
#include "monitor/service.h"

/* It has only the datasets that admit the asker, and their streams. A JSON object that the caller
 * releases, or NULL if out of memory. */
json_t *status_of(const struct service *service, const struct address *asker);
