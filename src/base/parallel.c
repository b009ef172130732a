#include "base/parallel.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/array.h"

/* Shared by all threads of one parallel_for, on its caller's stack. */
struct loop {
    size_t count, grain;
    parallel_fn *body;
    void *context;
    atomic_size_t next_item, next_worker;
    atomic_bool failed;
    struct error *err; /* written only by the thread that sets failed */
};

static void *run_pieces(void *argument) {
    struct loop *loop = argument;
    size_t worker = atomic_fetch_add(&loop->next_worker, 1);
    assert(worker < THREAD_LIMIT);
    while (!atomic_load(&loop->failed)) {
        size_t begin = atomic_fetch_add(&loop->next_item, loop->grain);
        if (begin >= loop->count) break;
        size_t end = MIN(begin + loop->grain, loop->count);
        struct error err;
        if (loop->body(loop->context, worker, begin, end, &err) < 0) {
            bool already_failed = atomic_exchange(&loop->failed, true);
            if (!already_failed) *loop->err = err;
        }
    }
    return NULL;
}

int parallel_for(size_t threads, size_t count, size_t grain, parallel_fn *body, void *context,
                 struct error *err) {
    assert(grain > 0);
    struct loop loop = {
        .count = count, .grain = grain, .body = body, .context = context, .err = err};
    size_t pieces = divide_up(count, grain);
    size_t wanted = MIN(MIN(threads, THREAD_LIMIT), pieces);

    /* The calling thread works too, so a thread that cannot start only costs time. */
    pthread_t others[THREAD_LIMIT];
    size_t started = 0;
    while (started + 1 < wanted) {
        if (pthread_create(&others[started], NULL, run_pieces, &loop) != 0) break;
        started++;
    }
    run_pieces(&loop);
    for (size_t i = 0; i < started; i++) pthread_join(others[i], NULL);
    return atomic_load(&loop.failed) ? err->code : 0;
}
