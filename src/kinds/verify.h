/* verify: checks an index that another program may have written, before it is served. Checksums
 * show only that a file is as its writer left it. This shows that it is safe to serve: no stream,
 * lookup or info request reads out of bounds, hangs or fails an assert, every id is below the count
 * that the info gives, and the derived arrays agree with the canonical ones. */
#pragma once
#include "store/store.h"

/* Reads the whole file, which must not change meanwhile, on up to that many threads. It fails with
 * -EBADMSG, or else -ENOMEM. A message calls the index "it", and gives no path. */
int kind_verify_index(const store_t *store, size_t threads, struct error *err);
