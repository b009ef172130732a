#include "base/pool.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* A worker whose slice takes longer than this is replaced, if others are waiting. */
static const double OVERRUN_SECONDS = 10 * POOL_SLICE_SECONDS;
/* An account saves up no more than this while it rests. That is enough to be served next. */
static const double SAVINGS_SECONDS = 2 * POOL_SLICE_SECONDS;

enum {
    CHECK_MS = 5,            /* between two looks for overruns */
    REPLACED_LIMIT = 256,    /* threads that have been replaced, and are still in their slice */
    BACKGROUND_NICENESS = 5, /* which gives a third of the usual share of a busy CPU */
};

/* A slice that is running. It lies on its worker's stack. */
struct slice {
    double started_at;
    bool replaced; /* its thread ends after it */
    LIST_ENTRY(slice) link;
};

struct pool {
    /* These two never change. */
    size_t workers;
    bool in_background;

    /* Guards the rest, and the pool's fields in accounts and jobs. It is never held in a slice. */
    pthread_mutex_t lock;
    pthread_cond_t work_came;
    pthread_cond_t workers_are_busy; /* wakes the supervisor, which replaces workers */
    pthread_cond_t thread_ended;

    struct pool_account all; /* the group of the accounts that name none */
    LIST_HEAD(, slice) slices;
    size_t threads; /* that are alive, including the supervisor and replaced workers */
    size_t idle_workers;
    bool supervisor_sleeps;
    bool stopping;
};

/* What a worker had used when its last slice ended. */
struct worker_usage {
    double cpu_seconds;
    long disk_waits;
};

/* What to charge for the slice that has just ended. A wait for the disk is the job's doing, but a
 * wait for a CPU is not, and among many accounts one such wait would cost a job many turns. */
static double seconds_to_charge(struct worker_usage *usage, double elapsed_seconds) {
    double cpu_before = usage->cpu_seconds;
    usage->cpu_seconds = clock_thread_seconds();
    double cpu_seconds = usage->cpu_seconds - cpu_before;
    if (cpu_seconds > elapsed_seconds / 2) return MIN(cpu_seconds, elapsed_seconds);
    struct rusage now;
    getrusage(RUSAGE_THREAD, &now);
    bool has_waited_for_disk = now.ru_majflt != usage->disk_waits;
    usage->disk_waits = now.ru_majflt;
    return has_waited_for_disk ? elapsed_seconds : cpu_seconds;
}

/* The caller holds the lock in all functions from here to run_slice. */

static struct pool_job *runnable_job(const struct pool_account *account) {
    for (struct pool_job *job = account->jobs; job; job = job->next) {
        if (job->progress == POOL_DIVISIBLE) return job;
        if (job->progress == POOL_MORE && job->running == 0) return job;
    }
    return NULL;
}

static struct pool_account *group_of(pool_t *pool, const struct pool_account *account) {
    return account->group ? account->group : &pool->all;
}

/* An account that has rested belongs near the front, and one that has just run near the back. */
static void insert_in_order(struct account_list *list, struct pool_account *account) {
    struct pool_account *first = TAILQ_FIRST(list);
    if (!first) TAILQ_INIT(list);
    if (!first || account->used_seconds < first->used_seconds) {
        TAILQ_INSERT_HEAD(list, account, link);
        return;
    }
    struct pool_account *before = TAILQ_LAST(list, account_list);
    while (before->used_seconds > account->used_seconds)
        before = TAILQ_PREV(before, account_list, link);
    TAILQ_INSERT_AFTER(list, before, account, link);
}

/* Even if its slices overrun, an account's jobs get no more threads than there are workers. */
static bool wants_worker(const pool_t *pool, const struct pool_account *account) {
    if (!TAILQ_EMPTY(&account->waiting)) return true;
    return account->running < pool->workers && runnable_job(account);
}

/* Charges an account and its groups, and puts each where it now belongs in its waiting list. */
static void update_waiting(pool_t *pool, struct pool_account *account, double seconds) {
    for (; account; account = account->group) {
        struct pool_account *group = group_of(pool, account);
        struct account_list *list = &group->waiting;
        if (account->is_waiting) TAILQ_REMOVE(list, account, link);
        account->used_seconds += group->takes_turns && seconds > 0 ? POOL_SLICE_SECONDS : seconds;
        account->is_waiting = wants_worker(pool, account);
        if (account->is_waiting) insert_in_order(list, account);
    }
}

/* A new account has no savings, so that many at once cannot push in front of the others. */
static void limit_savings(pool_t *pool, struct pool_account *account) {
    for (; account; account = account->group) {
        double savings = account->used_seconds > 0 ? SAVINGS_SECONDS : 0;
        double least = group_of(pool, account)->level_seconds - savings;
        account->used_seconds = MAX(account->used_seconds, least);
    }
}

/* The account with jobs whose turn it is. One must be waiting. */
static struct pool_account *take_turn(pool_t *pool) {
    struct pool_account *account = &pool->all;
    while (!TAILQ_EMPTY(&account->waiting)) {
        struct pool_account *member = TAILQ_FIRST(&account->waiting);
        account->level_seconds = MAX(account->level_seconds, member->used_seconds);
        account = member;
    }
    return account;
}

/* The condition to signal so that the waiting accounts are served, or NULL. The caller signals it
 * after unlocking, so that the thread does not wake only to wait for the lock. */
static pthread_cond_t *whom_to_wake(pool_t *pool) {
    if (TAILQ_EMPTY(&pool->all.waiting)) return NULL;
    if (pool->idle_workers > 0) return &pool->work_came;
    return pool->supervisor_sleeps ? &pool->workers_are_busy : NULL;
}

static void unlock_and_wake(pool_t *pool) {
    pthread_cond_t *condition = whom_to_wake(pool);
    pthread_mutex_unlock(&pool->lock);
    if (condition) pthread_cond_signal(condition);
}

/* The pointer in an account's queue that leads to a job, or for NULL the one at its end. */
static struct pool_job **link_to(struct pool_account *account, const struct pool_job *job) {
    struct pool_job **link = &account->jobs;
    while (*link != job) link = &(*link)->next;
    return link;
}

/* Runs a slice for the account whose turn it is, with the lock released meanwhile. Returns false if
 * another thread has taken this worker's place. */
static bool run_slice(pool_t *pool, struct worker_usage *usage) {
    struct pool_account *account = take_turn(pool);
    struct pool_job *job = runnable_job(account);
    assert(job);
    job->running++;
    account->running++;
    update_waiting(pool, account, 0);
    struct slice slice = {.started_at = clock_seconds()};
    LIST_INSERT_HEAD(&pool->slices, &slice, link);
    unlock_and_wake(pool);

    enum pool_progress progress = job->run_slice(job);
    double seconds = seconds_to_charge(usage, clock_seconds() - slice.started_at);

    pthread_mutex_lock(&pool->lock);
    LIST_REMOVE(&slice, link);
    account->running--;
    job->running--;
    if (job->progress != POOL_FINISHED) job->progress = progress;
    bool is_done = job->progress == POOL_FINISHED && job->running == 0;
    if (is_done) *link_to(account, job) = job->next;
    update_waiting(pool, account, MIN(seconds, OVERRUN_SECONDS)); /* then it kept nobody waiting */
    if (is_done) {
        pthread_mutex_unlock(&pool->lock);
        job->done(job);
        pthread_mutex_lock(&pool->lock);
    }
    return !slice.replaced;
}

/* The caller holds the lock, and this releases it. The pool may be gone as soon as that is so. */
static void *end_thread(pool_t *pool) {
    pthread_cond_t *condition = whom_to_wake(pool);
    if (condition) pthread_cond_signal(condition);
    pool->threads--;
    pthread_cond_signal(&pool->thread_ended);
    if (pool->stopping) pthread_cond_broadcast(&pool->work_came);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* A slice that is running may yet leave more work. The caller holds the lock. */
static bool has_stopped(const pool_t *pool) {
    return pool->stopping && TAILQ_EMPTY(&pool->all.waiting) && LIST_EMPTY(&pool->slices);
}

static void *worker_main(void *argument) {
    pool_t *pool = argument;
    pthread_setname_np(pthread_self(), pool->in_background ? "feederd-backgnd" : "feederd-worker");
    if (pool->in_background) { /* on Linux, each thread has a niceness of its own */
        id_t thread = (id_t)syscall(SYS_gettid); /* glibc 2.28 has no gettid */
        setpriority(PRIO_PROCESS, thread, getpriority(PRIO_PROCESS, thread) + BACKGROUND_NICENESS);
    }
    struct worker_usage usage = {0};
    pthread_mutex_lock(&pool->lock);
    while (!has_stopped(pool)) {
        if (TAILQ_EMPTY(&pool->all.waiting)) {
            pool->idle_workers++;
            pthread_cond_wait(&pool->work_came, &pool->lock);
            pool->idle_workers--;
        } else if (!run_slice(pool, &usage)) {
            break;
        }
    }
    return end_thread(pool);
}

/* The caller holds the lock. Returns 0, or a positive errno. */
static int start_thread(pool_t *pool, void *(*thread_main)(void *pool)) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, POOL_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    int failure = pthread_create(&thread, &attributes, thread_main, pool);
    pthread_attr_destroy(&attributes);
    if (!failure) pool->threads++;
    return failure;
}

/* The caller holds the lock. If no thread can be had, a worker simply keeps its place. */
static void replace_overrunning_workers(pool_t *pool) {
    double too_old = clock_seconds() - OVERRUN_SECONDS;
    struct slice *slice;
    LIST_FOREACH(slice, &pool->slices, link) {
        if (pool->threads > pool->workers + REPLACED_LIMIT) return;
        if (slice->replaced || slice->started_at > too_old) continue;
        slice->replaced = start_thread(pool, worker_main) == 0;
    }
}

static void *supervisor_main(void *argument) {
    pool_t *pool = argument;
    pthread_setname_np(pthread_self(), "feederd-pool");
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        if (TAILQ_EMPTY(&pool->all.waiting)) {
            pool->supervisor_sleeps = true;
            pthread_cond_wait(&pool->workers_are_busy, &pool->lock);
            pool->supervisor_sleeps = false;
        }
        if (pool->idle_workers == 0) replace_overrunning_workers(pool);
        pthread_mutex_unlock(&pool->lock);
        clock_sleep_ms(CHECK_MS);
        pthread_mutex_lock(&pool->lock);
    }
    return end_thread(pool);
}

static int start_pool(pool_t **out, size_t workers, bool in_background, struct error *err) {
    assert(workers > 0);
    pool_t *pool = calloc(1, sizeof *pool);
    if (!pool) return error_memory(err);
    pool->workers = workers;
    pool->in_background = in_background;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work_came, NULL);
    pthread_cond_init(&pool->workers_are_busy, NULL);
    pthread_cond_init(&pool->thread_ended, NULL);

    pthread_mutex_lock(&pool->lock);
    int failure = start_thread(pool, supervisor_main);
    for (size_t i = 0; !failure && i < workers; i++) failure = start_thread(pool, worker_main);
    pthread_mutex_unlock(&pool->lock);
    if (failure) {
        pool_destroy(&pool);
        errno = failure;
        return error_system(err, "cannot start %zu threads", workers);
    }
    *out = pool;
    return 0;
}

int pool_new(pool_t **pool, size_t workers, struct error *err) {
    return start_pool(pool, workers, false, err);
}

int pool_new_in_background(pool_t **pool, size_t workers, struct error *err) {
    return start_pool(pool, workers, true, err);
}

void pool_submit(pool_t *pool, struct pool_account *account, struct pool_job *job) {
    assert(job->run_slice && job->done);
    if (!pool) {
        while (job->run_slice(job) != POOL_FINISHED) continue;
        job->done(job);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    assert(!pool->stopping);
    job->next = NULL;
    job->progress = POOL_MORE;
    job->running = 0;
    *link_to(account, NULL) = job;
    limit_savings(pool, account);
    update_waiting(pool, account, 0);
    unlock_and_wake(pool);
}

void pool_destroy(pool_t **handle) {
    pool_t *pool = *handle;
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work_came);
    pthread_cond_signal(&pool->workers_are_busy);
    while (pool->threads > 0) pthread_cond_wait(&pool->thread_ended, &pool->lock);
    assert(TAILQ_EMPTY(&pool->all.waiting));
    pthread_mutex_unlock(&pool->lock);

    pthread_cond_destroy(&pool->thread_ended);
    pthread_cond_destroy(&pool->workers_are_busy);
    pthread_cond_destroy(&pool->work_came);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
    *handle = NULL;
}
