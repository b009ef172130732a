/* request: what a kind asks of a source. */
#pragma once
#include "base/report.h"
#include "source/block.h"
#include "source/keys.h"

struct source_request {
    const struct source_keys *keys;
    const struct source_column *columns;
    size_t column_count;
    const char *example; /* a likely value of the key 'columns', for messages */
    size_t threads;
    struct report *report;
};
