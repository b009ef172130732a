/* open_versions: every index file that the daemon has open, whether a dataset still offers it or
 * only streams hold it. The list is itself a holder of each, so that it is the one to close them.
 * It has a worker do that, since closing a large file that was deleted takes a while. Loop thread
 * only. */
#pragma once
#include "base/pool.h"
#include "batch/version.h"

/* All zeros is an empty list. */
struct open_versions {
    struct version *first;
    size_t count;
    struct pool_account account;
};

void open_versions_add(struct open_versions *versions, struct version *version);

/* Whether a version has no holder besides the list and the caller. */
bool open_versions_is_unshared(const struct version *version);

/* These two mark versions as damaged: those of one file, and those that a writer is waiting for. */
void open_versions_mark_damaged(const struct open_versions *versions, struct file_id file);
void open_versions_check_leases(const struct open_versions *versions);

/* Closes the versions that have no other holder. pool may be NULL. */
void open_versions_close_unused(struct open_versions *versions, pool_t *pool);
