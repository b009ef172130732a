/* service: the parts of a running daemon that requests, status and metrics read. Loop thread only.
 */
#pragma once
#include "catalog/catalog.h"
#include "stream/stream.h"

struct service {
    struct catalog *catalog;
    struct streams *streams;
    double started_at;
    uint64_t reloads;
    struct error config_error; /* of the last reload; its code is 0 after success */
};
