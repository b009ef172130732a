/* fd_limit: keeps the daemon within its limit on open files. Each stream takes one, for its
 * connection. Its shared memory takes another, until the trainer has fetched that. */
#pragma once
#include "base/error.h"

/* Raises the soft limit to the hard one, as the usual soft limit is below max_streams. */
void fd_limit_raise(void);

/* Fails with -EBUSY unless there is room for one more stream, with descriptors to spare for
 * indexes, child processes, queries and the connections that are refused. */
int fd_limit_check(size_t streams, size_t unfetched, struct error *err);
