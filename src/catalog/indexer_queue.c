#include "catalog/indexer_queue.h"

#include <assert.h>
#include <stdlib.h>

struct indexer_task {
    struct indexer_queue *queue;
    json_t *request;
    struct indexer_task_calls calls;
    indexer_process_t *process; /* NULL while the task is queued */
    bool counts;                /* towards the limit */
    bool may_build;
    bool must_build; /* an earlier process has found so */
    bool hurried;
    bool cancelled;
    TAILQ_ENTRY(indexer_task) link;
};

static void on_timer(uv_timer_t *timer);

/* With a timeout of 0, libuv would run the timer again and again before any other work. */
static void look_again(struct indexer_queue *queue) {
    if (!TAILQ_EMPTY(&queue->queued) && !uv_is_active((uv_handle_t *)&queue->timer))
        uv_timer_start(&queue->timer, on_timer, 1, 0);
}

static void stop_counting(void *context) {
    struct indexer_task *task = context;
    if (!task->counts) return;
    task->counts = false;
    task->queue->running--;
    task->queue->builders -= task->may_build;
    look_again(task->queue);
}

static void on_progress(void *context, const char *text) {
    const struct indexer_task *task = context;
    if (task->calls.progress) task->calls.progress(task->calls.context, text);
}

static void on_damaged(void *context, struct file_id file) {
    const struct indexer_task *task = context;
    task->calls.damaged(task->calls.context, file);
}

static int fail_as_cancelled(struct error *err) {
    return error_set(err, -ECANCELED, "indexing was stopped");
}

static void end_task(void *context, struct indexer_result *result) {
    struct indexer_task *task = context;
    stop_counting(task);
    if (result->postponed && !task->cancelled) {
        task->process = NULL;
        task->must_build = true;
        TAILQ_INSERT_HEAD(&task->queue->queued, task, link);
        look_again(task->queue);
        on_progress(task, INDEXER_QUEUED);
        return;
    }
    if (result->postponed) fail_as_cancelled(&result->error);
    task->calls.done(task->calls.context, result);
    json_decref(task->request);
    free(task);
}

static bool has_place_to_build(const struct indexer_queue *queue) {
    return queue->builders < (size_t)MAX(queue->settings->indexers - 1, 1);
}

static int start_process(struct indexer_task *task, struct error *err) {
    struct indexer_queue *queue = task->queue;
    if (task->cancelled) return fail_as_cancelled(err);
    task->may_build = has_place_to_build(queue);
    if (json_object_set_new(task->request, "may_build", json_boolean(task->may_build)) < 0)
        return error_memory(err);
    struct indexer_process_calls calls = {.context = task,
                                          .progress = on_progress,
                                          .waits = stop_counting,
                                          .damaged = on_damaged,
                                          .done = end_task};
    TRY(indexer_process_start(&task->process, queue->timer.loop, queue->folder, queue->cache_dir,
                              task->request, calls, err));
    task->counts = true;
    queue->running++;
    queue->builders += task->may_build;
    if (task->calls.started) task->calls.started(task->calls.context);
    return 0;
}

/* NULL if none can leave the queue now. */
static struct indexer_task *next_task(const struct indexer_queue *queue) {
    struct indexer_task *best = NULL;
    struct indexer_task *task;
    TAILQ_FOREACH(task, &queue->queued, link) {
        if (task->cancelled) return task;
        if (task->must_build && !has_place_to_build(queue)) continue;
        if (!best || (task->hurried && !best->hurried)) best = task;
    }
    return queue->running < (size_t)queue->settings->indexers ? best : NULL;
}

static void on_timer(uv_timer_t *timer) {
    struct indexer_queue *queue = timer->data;
    struct indexer_task *task = next_task(queue);
    if (!task) return;
    TAILQ_REMOVE(&queue->queued, task, link);
    struct indexer_result failure = {0};
    if (start_process(task, &failure.error) < 0) end_task(task, &failure);
    look_again(queue);
}

void indexer_queue_init(struct indexer_queue *queue, uv_loop_t *loop,
                        const struct server_settings *settings, const char *cache_dir,
                        const char *folder) {
    *queue = (struct indexer_queue){.settings = settings, .cache_dir = cache_dir, .folder = folder};
    TAILQ_INIT(&queue->queued);
    uv_timer_init(loop, &queue->timer);
    queue->timer.data = queue;
}

indexer_task_t *indexer_queue_add(struct indexer_queue *queue, json_t *request,
                                  struct indexer_task_calls calls) {
    struct indexer_task *task = request ? malloc(sizeof *task) : NULL;
    if (!task) {
        json_decref(request);
        return NULL;
    }
    *task = (struct indexer_task){.queue = queue, .request = request, .calls = calls};
    TAILQ_INSERT_TAIL(&queue->queued, task, link);
    look_again(queue);
    return task;
}

void indexer_queue_close(struct indexer_queue *queue) {
    assert(TAILQ_EMPTY(&queue->queued) && queue->running == 0);
    uv_close((uv_handle_t *)&queue->timer, NULL);
}

bool indexer_task_is_queued(const indexer_task_t *task) {
    return task && !task->process && !task->cancelled;
}

void indexer_task_hurry(indexer_task_t *task) {
    if (task) task->hurried = true;
}

void indexer_task_signal(indexer_task_t *task, int signal_number) {
    if (!task) return;
    task->cancelled = true;
    if (task->process)
        indexer_process_signal(task->process, signal_number);
    else
        look_again(task->queue);
}
