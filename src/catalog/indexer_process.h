/* indexer_process: the daemon's end of one indexer process (see indexer.h). Loop thread only. */
#pragma once
#include <jansson.h>
#include <uv.h>

#include "base/path.h"

struct loader_result {
    struct error error; /* its code is 0 after success */
    char index[128];    /* a file in cache_dir; "" if the sources were pipes, and were left alone */
    bool cached;
};

struct loader_calls {
    void *context;
    void (*progress)(void *context, const char *text);
    void (*done)(void *context, struct loader_result *result); /* the loader is gone after it */
};

typedef struct loader loader_t;

/* Runs a task, which it takes over, in a folder. After a failure there are no calls. */
int loader_start(loader_t **loader, uv_loop_t *loop, const char *folder, const char *cache_dir,
                 json_t *task, struct loader_calls calls, struct error *err);

/* Does nothing for NULL. */
void loader_signal(loader_t *loader, int signal_number);
