#include "base/pool.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

struct pool {
    pthread_mutex_t lock;         /* guards head, tail and stopping; never held while a job runs */
    pthread_cond_t changed;       /* signalled when a job is queued or stopping is set */
    struct pool_job *head, *tail; /* the oldest and the newest job; both NULL if there is none */
    bool stopping;
    size_t thread_count; /* that have started; only pool_new and pool_destroy use these two */
    pthread_t threads[];
};

/* The caller holds the lock. */
static void enqueue(pool_t *pool, struct pool_job *job) {
    assert((pool->head == NULL) == (pool->tail == NULL));
    assert(job != pool->tail);
    job->next = NULL;
    if (pool->tail)
        pool->tail->next = job;
    else
        pool->head = job;
    pool->tail = job;
}

/* The caller holds the lock. NULL if the queue is empty. */
static struct pool_job *dequeue(pool_t *pool) {
    struct pool_job *job = pool->head;
    if (!job) return NULL;
    assert((job->next == NULL) == (job == pool->tail));
    pool->head = job->next;
    if (!pool->head) pool->tail = NULL;
    return job;
}

/* NULL once the pool is stopping and its queue is empty. */
static struct pool_job *wait_for_job(pool_t *pool) {
    pthread_mutex_lock(&pool->lock);
    while (!pool->head && !pool->stopping) pthread_cond_wait(&pool->changed, &pool->lock);
    struct pool_job *job = dequeue(pool);
    pthread_mutex_unlock(&pool->lock);
    return job;
}

static void *worker_main(void *pool) {
    pthread_setname_np(pthread_self(), "feederd-worker");
    for (struct pool_job *job = wait_for_job(pool); job; job = wait_for_job(pool)) job->run(job);
    return NULL;
}

/* Returns 0, or the positive errno of the first thread that could not start. */
static int start_threads(pool_t *pool, size_t count) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, POOL_STACK_BYTES);
    int failure = 0;
    while (pool->thread_count < count) {
        pthread_t *thread = &pool->threads[pool->thread_count];
        failure = pthread_create(thread, &attributes, worker_main, pool);
        if (failure) break;
        pool->thread_count++;
    }
    pthread_attr_destroy(&attributes);
    return failure;
}

int pool_new(pool_t **out, size_t threads, struct error *err) {
    assert(threads > 0);
    pool_t *pool = calloc(1, sizeof *pool + threads * sizeof *pool->threads);
    if (!pool) return error_memory(err);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    int failure = start_threads(pool, threads);
    if (failure) {
        pool_destroy(&pool);
        errno = failure;
        return error_system(err, "cannot start %zu threads", threads);
    }
    *out = pool;
    return 0;
}

void pool_submit(pool_t *pool, struct pool_job *job) {
    assert(job->run);
    pthread_mutex_lock(&pool->lock);
    assert(!pool->stopping);
    enqueue(pool, job);
    pthread_mutex_unlock(&pool->lock);
    /* After the unlock, so that the worker does not wake only to wait for the lock. */
    pthread_cond_signal(&pool->changed);
}

void pool_destroy(pool_t **handle) {
    pool_t *pool = *handle;
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
    for (size_t i = 0; i < pool->thread_count; i++) pthread_join(pool->threads[i], NULL);
    assert(!pool->head);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
    *handle = NULL;
}
