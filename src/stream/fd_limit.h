/* fd_limit: living within the limit on open files, as each stream is a connection. */
#pragma once
#include "base/error.h"

/* At the start: the usual soft limit is below max_streams. */
void fd_limit_raise(void);

/* Whether there is room for one more stream, and still for being able to refuse others. */
int fd_limit_check(size_t streams, struct error *err);
