/* fd_limit: living within the limit on open files, as each stream is a connection. */
#pragma once
#include "base/error.h"

/* At the start: the usual soft limit is below max_streams. */
void descriptors_raise_limit(void);

/* Whether there is room for one more stream, and still for being able to refuse others. */
int descriptors_check(size_t streams, struct error *err);
