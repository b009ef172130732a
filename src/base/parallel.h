/* parallel: runs one loop on several threads and waits for it. Indexing is built from these. */
#pragma once
#include <stddef.h>

#include "base/error.h"

enum { THREAD_LIMIT = 256 };

/* Handles items [begin, end). worker is below the thread count, and no two calls that run at the
 * same time share it. */
typedef int parallel_fn(void *context, size_t worker, size_t begin, size_t end, struct error *err);

/* Covers [0, count) in pieces of grain items. After a failure no new piece starts, and one of the
 * failures is returned. */
int parallel_for(size_t threads, size_t count, size_t grain, parallel_fn *body, void *context,
                 struct error *err);
