/* pool: long-lived worker threads that run jobs in the order submitted. */
#pragma once
#include <stddef.h>

#include "base/error.h"

/* Embedded in the submitter's own struct, which must outlive the job. */
struct pool_job {
    struct pool_job *next;
    void (*run)(struct pool_job *job);
};

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

enum { POOL_STACK = 4 << 20 }; /* bytes for a job, whatever ulimit says */

typedef struct pool pool_t;

int pool_new(pool_t **pool, size_t threads, struct error *err);
void pool_submit(pool_t *pool, struct pool_job *job);

/* Runs the jobs still queued, joins the threads and clears *pool. */
void pool_destroy(pool_t **pool);
