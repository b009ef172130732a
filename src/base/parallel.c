#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/array.h"

struct loop {
    size_t count, grain;
    parallel_fn *body;
    void *context;
    atomic_size_t next_item, next_worker;
    atomic_bool failed;
    struct error *err; /* written by whoever sets failed */
};

static void *work(void *argument) {
    struct loop *loop = argument;
    size_t worker = atomic_fetch_add(&loop->next_worker, 1);
    while (!atomic_load(&loop->failed)) {
        size_t begin = atomic_fetch_add(&loop->next_item, loop->grain);
        if (begin >= loop->count) break;
        struct error err;
        size_t end = MIN(begin + loop->grain, loop->count);
        if (loop->body(loop->context, worker, begin, end, &err) < 0 &&
            !atomic_exchange(&loop->failed, true))
            *loop->err = err;
    }
    return NULL;
}

int parallel_for(size_t threads, size_t count, size_t grain, parallel_fn *body, void *context,
                 struct error *err) {
    struct loop loop = {
        .count = count, .grain = grain, .body = body, .context = context, .err = err};
    pthread_t helpers[THREAD_LIMIT];
    size_t wanted = MIN(MIN(threads, THREAD_LIMIT), divide_up(count, grain)), started = 0;
    /* The caller works too, so a thread that cannot start only costs time. */
    while (started + 1 < wanted && pthread_create(&helpers[started], NULL, work, &loop) == 0)
        started++;
    work(&loop);
    while (started) pthread_join(helpers[--started], NULL);
    return atomic_load(&loop.failed) ? err->code : 0;
}
