/* indexer_process: the daemon's end of one indexer process (see indexer.h). Loop thread only. */
#pragma once
#include <jansson.h>
#include <uv.h>

#include "base/path.h"

struct indexer_process_result {
    struct error error; /* its code is 0 after success */
    char index[128];    /* a file in cache_dir; "" if the sources were pipes, and were left alone */
    bool cached;
};

struct indexer_process_calls {
    void *context;
    void (*progress)(void *context, const char *text);
    /* The process's struct is freed when this returns. */
    void (*done)(void *context, struct indexer_process_result *result);
};

typedef struct indexer_process indexer_process_t;

/* Starts an indexer in a folder, and releases task. If this fails, none of the calls is made. */
int indexer_process_start(indexer_process_t **process, uv_loop_t *loop, const char *folder,
                          const char *cache_dir, json_t *task, struct indexer_process_calls calls,
                          struct error *err);

/* Does nothing for NULL. */
void indexer_process_signal(indexer_process_t *process, int signal_number);
