/* catalog: the datasets and their states. Each is loaded by a child process of its own, so one that
 * is slow or broken holds up no other. Loop thread only; a ready dataset's store and info are
 * immutable, and workers read them. */
#pragma once
#include <uv.h>

#include "daemon/config.h"

enum dataset_state { DATASET_LOADING, DATASET_READY, DATASET_FAILED };

struct dataset {
    const char *name;
    const struct kind *kind;
    enum dataset_state state;
    char progress[128]; /* while loading */
    struct error error; /* once failed */
    store_t *store;     /* once ready, as are the next three */
    const json_t *info;
    bool cached;
    double load_seconds;

    struct catalog *catalog;
    uv_process_t child;
    uv_pipe_t output;
    struct array unread; /* of the child's output */
    char index_name[64];
    bool running, reading;
    int child_signal;
    double started_at;
};

/* Called when a dataset's state or progress has changed. */
typedef void catalog_fn(const struct dataset *dataset);

struct catalog {
    const struct config *config;
    catalog_fn *on_change;
    struct dataset *datasets;
    size_t count;
    bool stopping;
};

int catalog_start(struct catalog *catalog, uv_loop_t *loop, const struct config *config,
                  catalog_fn *on_change, struct error *err);

/* Signals the children. The loop must run on until they have exited. */
void catalog_stop(struct catalog *catalog, int signal_number);
void catalog_free(struct catalog *catalog);

/* A ready dataset. Unless fingerprint is "", it must have that one. -EAGAIN while it is loading. */
int catalog_find(const struct catalog *catalog, const char *name, const char *fingerprint,
                 const struct dataset **dataset, struct error *err);
