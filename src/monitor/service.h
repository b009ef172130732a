/* service: the parts of a running daemon that requests, status and metrics use. It owns none of
 * them. Loop thread only. */
#pragma once
#include "catalog/catalog.h"
#include "stream/stream.h"

struct service {
    struct catalog *catalog;
    struct streams *streams;
    double started_at;         /* by clock_seconds */
    bool has_started;          /* each dataset of the first config has loaded or failed */
    uint64_t reloads;          /* asked for so far, including those that failed */
    struct error config_error; /* of the last reload; its code is 0 after success */
};
