/* catalog: all of the daemon's datasets. Each loads by itself, so one that is slow or broken holds
 * up no other. One that has left the config is retired, but stays in the list, because streams may
 * still refer to it. Loop thread only. */
#pragma once
#include <stdatomic.h>

#include "catalog/dataset.h"

struct catalog {
    struct dataset_context shared;
    struct dataset *first;

    /* A sweep removes old files from the cache, on a worker. */
    double sweep_due;
    struct pool_account sweep_account;
    struct pool_job sweep;
    double sweep_seconds; /* for which a file must have been unused */
    json_t *sweep_spares; /* an object whose keys are the files that indexers are about to use */
    atomic_bool sweeping; /* while this is set, the worker owns the three fields above */
};

/* config is the one at startup, and settings are those in force at any time. */
void catalog_init(struct catalog *catalog, uv_loop_t *loop, const struct config *config,
                  const struct server_settings *settings,
                  void (*on_change)(const struct dataset *dataset));

/* Loads the config's datasets, again if they are known, and retires any others. */
int catalog_load(struct catalog *catalog, const struct config *config, struct error *err);

/* These two walk the datasets that are in the config, and return NULL after the last. */
struct dataset *catalog_first(const struct catalog *catalog);
struct dataset *catalog_next(const struct dataset *dataset);

struct catalog_counts {
    size_t all;
    size_t ready;
    /* A dataset that is ready may also be reloading, or have failed to reload. */
    size_t loading;
    size_t failed;
};
struct catalog_counts catalog_count(const struct catalog *catalog);

/* Finds a dataset by its name, among those that admit a client with this list of names. */
int catalog_find(const struct catalog *catalog, const char *name, const json_t *client_names,
                 struct dataset **dataset, struct error *err);

/* Call a few times a second: repairs and closes versions, and has a worker remove old files. */
void catalog_tick(struct catalog *catalog, pool_t *pool);

/* Signals the indexer processes. The loop must run on until they have exited. */
void catalog_stop(struct catalog *catalog, int signal_number);

/* Call it once the indexers have exited and no stream is left, and then run the loop. */
void catalog_free(struct catalog *catalog);
