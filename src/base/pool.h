/* pool: worker threads that are shared fairly, by the time that each user has had of them.
 *
 * Each user, such as a stream, has an account with a queue of jobs. A job runs in slices of about
 * POOL_SLICE_SECONDS, and a free worker always takes its next slice from the account that has had
 * the least time. Accounts may be grouped under others, and time is then shared among the groups
 * first. A slice that cannot be short, because it has one huge row or waits for a disk, holds up
 * nobody either: after a few milliseconds another thread takes its worker's place.
 *
 * The pool owns no account and no job, so submitting allocates nothing and cannot fail. */
#pragma once
#include <stddef.h>
#include <sys/queue.h>

#include "base/error.h"

#define POOL_SLICE_SECONDS 0.001

/* What a slice says of the rest of its job. */
enum pool_progress {
    POOL_FINISHED,  /* no work is left to start, though other workers may still be in a slice */
    POOL_MORE,      /* one worker at a time is to go on with it */
    POOL_DIVISIBLE, /* from now on, any number of workers may run its slices at once */
};

/* Embedded in the submitter's struct, which the two functions find again with CONTAINER_OF. They
 * are called on a worker, with no lock held. */
struct pool_job {
    enum pool_progress (*run_slice)(struct pool_job *job);
    /* Called once, after the last slice. The pool no longer touches the job, nor its account unless
     * that has other jobs, so this may have them freed. */
    void (*done)(struct pool_job *job);

    /* The pool's. */
    struct pool_job *next;
    enum pool_progress progress;
    size_t running; /* slices */
};

/* An account has either jobs or members. A new one is all zeros but for the first two. */
struct pool_account {
    struct pool_account *group; /* that it is a member of, which must outlive its jobs; or NULL */
    /* Its members do work of equal cost, so they get equal numbers of slices, whatever those took.
     * Among thousands, the time of a few page faults would otherwise cost one many turns. */
    bool takes_turns;

    /* The pool's. */
    struct pool_job *jobs; /* the oldest first */
    size_t running;        /* slices of those */
    double used_seconds;
    bool is_waiting; /* it wants a worker, and so is in its group's list */
    TAILQ_ENTRY(pool_account) link;
    TAILQ_HEAD(account_list, pool_account) waiting; /* members, by used_seconds, the least first */
    double level_seconds; /* the greatest used_seconds with which a member has got a worker */
};

/* The struct of this type whose member lies at pointer. */
#define CONTAINER_OF(pointer, type, member) ((type *)(((char *)(pointer)) - offsetof(type, member)))

/* The stack of each worker, whatever ulimit says. */
enum { POOL_STACK_BYTES = 4 << 20 };

typedef struct pool pool_t;

/* Starts a pool of at least one worker. */
int pool_new(pool_t **pool, size_t workers, struct error *err);

/* The same with workers of a lower priority, which get less of a CPU that other threads want. */
int pool_new_in_background(pool_t **pool, size_t workers, struct error *err);

/* Queues a job that is not in the pool already. If pool is NULL, as before a daemon serves and
 * after it has stopped, the whole job runs at once on the caller's thread. */
void pool_submit(pool_t *pool, struct pool_account *account, struct pool_job *job);

/* Runs the jobs still queued, ends the threads and clears *pool, which may already be NULL. */
void pool_destroy(pool_t **pool);
