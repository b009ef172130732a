#include "base/pool.h"

#include <pthread.h>
#include <stdlib.h>

struct pool {
    pthread_mutex_t lock; /* guards the queue and stopping; never held while a job runs */
    pthread_cond_t wake;
    struct pool_job *first, *last;
    bool stopping;
    size_t started;
    pthread_t threads[];
};

static struct pool_job *take(pool_t *pool) {
    pthread_mutex_lock(&pool->lock);
    while (!pool->first && !pool->stopping) pthread_cond_wait(&pool->wake, &pool->lock);
    struct pool_job *job = pool->first;
    if (job) pool->first = job->next;
    pthread_mutex_unlock(&pool->lock);
    return job;
}

static void *work(void *pool) {
    pthread_setname_np(pthread_self(), "feederd-worker");
    for (struct pool_job *job; (job = take(pool));) job->run(job);
    return NULL;
}

int pool_new(pool_t **out, size_t threads, struct error *err) {
    pool_t *pool = calloc(1, sizeof *pool + threads * sizeof *pool->threads);
    if (!pool) return error_memory(err);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, POOL_STACK);
    int failure = 0;
    while (pool->started < threads &&
           !(failure = pthread_create(&pool->threads[pool->started], &attributes, work, pool)))
        pool->started++;
    pthread_attr_destroy(&attributes);
    if ((errno = failure)) {
        int rc = error_system(err, "cannot start %zu threads", threads);
        pool_destroy(&pool);
        return rc;
    }
    *out = pool;
    return 0;
}

void pool_submit(pool_t *pool, struct pool_job *job) {
    job->next = NULL;
    pthread_mutex_lock(&pool->lock);
    *(pool->first ? &pool->last->next : &pool->first) = job;
    pool->last = job;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->wake);
}

void pool_destroy(pool_t **handle) {
    pool_t *pool = *handle;
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->wake);
    while (pool->started) pthread_join(pool->threads[--pool->started], NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
    *handle = NULL;
}
