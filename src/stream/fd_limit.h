/* fd_limit: keeps the daemon within its limit on open files. */
#pragma once
#include "base/error.h"

/* Raises the soft limit to the hard one, as the usual soft limit is below max_streams. */
void fd_limit_raise(void);

/* Each of these takes one descriptor. */
struct fd_use {
    size_t streams;   /* for their connections */
    size_t unfetched; /* shared memories that their trainers have yet to fetch */
    size_t indexes;   /* of all the versions that are open */
};

/* Fails with -EBUSY unless there is room for one more stream, with descriptors to spare for child
 * processes, queries and the connections that are refused. */
int fd_limit_check(struct fd_use use, struct error *err);
