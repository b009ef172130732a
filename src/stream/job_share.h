/* job_share: the account in the pool that the ranks of one job have together, so that a job gets no
 * more of the workers for having more ranks. Loop thread only. */
#pragma once
#include "base/pool.h"
#include "batch/plan.h"

/* One client's streams with the same dataset and options, but for their ranks and seeds. */
struct job_share {
    struct digest identity;
    struct pool_account account;
    struct pool_account disk_account; /* the same in the pool for cold streams */
    size_t holders;
    LIST_ENTRY(job_share) link;
};

/* One client's. All zeros is none. */
struct job_shares {
    struct pool_account account; /* the client's, which is the group of its jobs' */
    struct pool_account disk_account;
    LIST_HEAD(, job_share) list;
};

/* Finds or adds the share for a stream, and counts a holder. NULL if out of memory. */
struct job_share *job_share_hold(struct job_shares *shares, const struct plan *plan);

/* Clears *share, which may be NULL already. The holder must have no job in the pool. */
void job_share_release(struct job_share **share);
