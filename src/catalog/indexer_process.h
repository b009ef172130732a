/* indexer_process: the daemon's end of one indexer process (see indexer.h). Loop thread only. */
#pragma once
#include <jansson.h>
#include <uv.h>

#include "catalog/cache.h"

struct indexer_result {
    struct error error; /* its code is 0 after success */
    /* The index, with a lease. NULL if the sources were pipes, and were left alone. Whoever takes
     * it sets this to NULL. */
    store_t *store;
    bool postponed; /* it needs a build, which was not allowed */
    bool cached;
    bool kept;          /* the index has a version's link */
    bool unverified;    /* it is sealed, and its checksums are still to be verified again */
    bool built_shard;   /* the task was only to build some parts */
    struct error stale; /* its code is 0 unless the sources could not be reached */
};

/* There is a call for each of the indexer's messages but the warnings, which go to the log. */
struct indexer_process_calls {
    void *context;
    void (*progress)(void *context, const char *text);
    void (*waits)(void *context);
    void (*damaged)(void *context, struct file_id file);
    /* The process's struct is freed when this returns. */
    void (*done)(void *context, struct indexer_result *result);
};

typedef struct indexer_process indexer_process_t;

/* Starts an indexer in a folder. cache_dir must outlive it. If this fails, none of the calls is
 * made. */
int indexer_process_start(indexer_process_t **process, uv_loop_t *loop, const char *folder,
                          const char *cache_dir, const json_t *task,
                          struct indexer_process_calls calls, struct error *err);

void indexer_process_signal(const indexer_process_t *process, int signal_number);
