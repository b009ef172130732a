/* parallel: runs one loop on several threads and waits for it to finish. The threads last only for
 * that loop, and the calling thread is one of them. Indexing is built from such loops. */
#pragma once
#include <stddef.h>

#include "base/error.h"

enum { THREAD_LIMIT = 256 };

/* Handles the items [begin, end). worker is below both the thread count and THREAD_LIMIT, and calls
 * that run at the same time have different values, so it can index per-thread scratch memory. */
typedef int parallel_fn(void *context, size_t worker, size_t begin, size_t end, struct error *err);

/* Calls body for the items [0, count), in pieces of grain items, on up to that many threads. After
 * a failure no new piece starts, and the failure that happened first is returned. */
int parallel_for(size_t threads, size_t count, size_t grain, parallel_fn *body, void *context,
                 struct error *err);
