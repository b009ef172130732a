/* indexer_queue: runs tasks in indexer processes, in the order given and no more than the server
 * key indexers allows at once. Unless that is 1, one place is kept for tasks that only check the
 * cache, so that those never wait for a long build. A process that waits for a pipe or for another
 * daemon stops counting, so that it cannot hold up the rest for ever. Loop thread only. */
#pragma once
#include <sys/queue.h>

#include "catalog/indexer_process.h"
#include "config/config.h"

#define INDEXER_QUEUED "waiting for its turn (see indexers)" /* as progress */

typedef struct indexer_task indexer_task_t;

struct indexer_queue {
    uv_timer_t timer; /* starts one process in each turn of the loop */
    const struct server_settings *settings;
    const char *cache_dir;
    const char *folder; /* where the processes run */
    TAILQ_HEAD(, indexer_task) queued;
    size_t running;  /* that count towards the limit */
    size_t builders; /* those of them that may build */
};

/* None of these is made before indexer_queue_add has returned. The first two may be NULL. */
struct indexer_task_calls {
    void *context;
    void (*started)(void *context);
    void (*progress)(void *context, const char *text);
    void (*damaged)(void *context, struct file_id file);
    /* Always the last call. The task is freed when it returns. */
    void (*done)(void *context, struct indexer_result *result);
};

/* The queue keeps the three pointers. */
void indexer_queue_init(struct indexer_queue *queue, uv_loop_t *loop,
                        const struct server_settings *settings, const char *cache_dir,
                        const char *folder);

/* Takes ownership of request, which is the task as indexer.h describes it. NULL if out of memory.
 */
indexer_task_t *indexer_queue_add(struct indexer_queue *queue, json_t *request,
                                  struct indexer_task_calls calls);

/* Call it once no task is left, and then run the loop. */
void indexer_queue_close(struct indexer_queue *queue);

/* These three accept NULL. */

bool indexer_task_is_queued(const indexer_task_t *task);

/* Lets a task that a client is waiting for go before those that none is. */
void indexer_task_hurry(indexer_task_t *task);

/* Sends its process a signal. A task that has none yet ends with an error, without getting one. */
void indexer_task_signal(indexer_task_t *task, int signal_number);
