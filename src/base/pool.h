/* pool: long-lived worker threads that take jobs from one queue, oldest first.
 * Jobs start in the order submitted, and may finish in any order. The pool owns no job, so
 * submitting allocates nothing and cannot fail. */
#pragma once
#include <stddef.h>

#include "base/error.h"

/* Embedded in the submitter's struct, which run finds again with CONTAINER_OF. The job must stay
 * valid until run is called. From then on the pool does not touch the job, so run may free it. */
struct pool_job {
    struct pool_job *next;             /* set by the pool */
    void (*run)(struct pool_job *job); /* called on a worker thread, with no lock held */
};

/* The struct of this type whose member lies at pointer. */
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* The stack of each worker, whatever ulimit says. */
enum { POOL_STACK_BYTES = 4 << 20 };

typedef struct pool pool_t;

/* Starts a pool of at least one thread. */
int pool_new(pool_t **pool, size_t threads, struct error *err);

/* Queues a job that is not in the queue already. Any thread may call this, until pool_destroy. */
void pool_submit(pool_t *pool, struct pool_job *job);

/* Runs the jobs still queued, joins the threads and clears *pool, which may already be NULL. */
void pool_destroy(pool_t **pool);
