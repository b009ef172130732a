/* catalog: the datasets. Each loads by itself, so one that is slow or broken holds up no other. One
 * that has left the config stays in the list, without keys, as streams may still refer to it. Loop
 * thread only. */
#pragma once
#include <stdatomic.h>

#include "base/pool.h"
#include "catalog/dataset.h"

/* Start with the setting, and zeros. */
struct catalog {
    struct dataset_context shared;
    struct dataset *first;

    double sweep_due;
    struct pool_job sweep;
    double sweep_seconds;
    atomic_bool sweeping; /* a worker has the two above */
};

/* Loads the config's datasets, again if they are known, and retires any others. */
int catalog_load(struct catalog *catalog, const struct config *config, struct error *err);

/* These two walk the datasets that are in the config, and return NULL after the last. */
struct dataset *catalog_first(const struct catalog *catalog);
struct dataset *catalog_next(const struct dataset *dataset);

struct catalog_counts {
    size_t all, ready, loading,
        failed; /* one that is ready may also be loading, or have failed to */
};
struct catalog_counts catalog_count(const struct catalog *catalog);

/* As dataset_find. */
int catalog_find(const struct catalog *catalog, const char *name, const char *fingerprint,
                 struct version **version, struct error *err);

/* Call a few times a second: closes old versions, and has a worker remove old files. */
void catalog_tick(struct catalog *catalog, pool_t *pool);

/* Signals the children. The loop must run on until they have exited. */
void catalog_stop(struct catalog *catalog, int signal_number);
void catalog_free(struct catalog *catalog);
