#include "catalog/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "catalog/cache.h"

/* Finds a dataset, even a retired one, or adds it at the end. NULL if out of memory. */
static struct dataset *find_or_add(struct catalog *catalog, const char *name) {
    struct dataset **link = &catalog->first;
    while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
    if (*link) return *link;

    size_t name_size = strlen(name) + 1;
    struct dataset *dataset = malloc(sizeof *dataset + name_size); /* the name follows it */
    if (!dataset) return NULL;
    *dataset = (struct dataset){.shared = &catalog->shared, .name = (char *)(dataset + 1)};
    memcpy(dataset->name, name, name_size);
    *link = dataset;
    return dataset;
}

static bool config_has(const struct config *config, const char *name) {
    for (size_t i = 0; i < config->dataset_count; i++)
        if (strcmp(config->datasets[i].name, name) == 0) return true;
    return false;
}

int catalog_load(struct catalog *catalog, const struct config *config, struct error *err) {
    memcpy(catalog->shared.folder, config->folder, sizeof config->folder);
    for (struct dataset *dataset = catalog_first(catalog); dataset;
         dataset = catalog_next(dataset)) {
        if (config_has(config, dataset->name)) continue;
        log_write(LOG_INFO, "%s: it has left the config, and is no longer served", dataset->name);
        dataset_retire(dataset);
    }
    for (size_t i = 0; i < config->dataset_count; i++) {
        struct dataset *dataset = find_or_add(catalog, config->datasets[i].name);
        if (!dataset) return error_memory(err);
        dataset_load(dataset, &config->datasets[i].dataset_config);
    }
    return 0;
}

static struct dataset *skip_retired(struct dataset *dataset) {
    while (dataset && !dataset->settings) dataset = dataset->next;
    return dataset;
}

struct dataset *catalog_first(const struct catalog *catalog) {
    return skip_retired(catalog->first);
}

struct dataset *catalog_next(const struct dataset *dataset) {
    return skip_retired(dataset->next);
}

struct catalog_counts catalog_count(const struct catalog *catalog) {
    struct catalog_counts counts = {0};
    for (const struct dataset *dataset = catalog_first(catalog); dataset;
         dataset = catalog_next(dataset)) {
        counts.all++;
        counts.ready += dataset->current != NULL;
        counts.loading += dataset->indexer != NULL;
        counts.failed += !dataset->indexer && dataset->error.code;
    }
    return counts;
}

int catalog_find(const struct catalog *catalog, const char *name, const char *fingerprint,
                 struct version **version, struct error *err) {
    for (struct dataset *dataset = catalog_first(catalog); dataset; dataset = catalog_next(dataset))
        if (strcmp(dataset->name, name) == 0)
            return dataset_find(dataset, fingerprint, version, err);
    struct nearest nearest = {.word = name};
    for (struct dataset *dataset = catalog_first(catalog); dataset; dataset = catalog_next(dataset))
        nearest_offer(&nearest, dataset->name);
    return error_set(err, -ENOENT, "unknown dataset '%s'; the nearest is '%s'",
                     excerpt(span_of(name)).text, nearest.best);
}

/* On a worker. */
static void sweep(struct pool_job *job) {
    struct catalog *catalog = CONTAINER_OF(job, struct catalog, sweep);
    cache_sweep(catalog->shared.config->cache_dir, catalog->sweep_seconds);
    atomic_store(&catalog->sweeping, false);
}

void catalog_tick(struct catalog *catalog, pool_t *pool) {
    bool indexer_runs = false;
    for (struct dataset *dataset = catalog_first(catalog); dataset;
         dataset = catalog_next(dataset)) {
        dataset_tick(dataset);
        indexer_runs |= dataset->indexer || dataset->verifier;
    }
    /* An indexer may be about to use any file, however old, so the sweep waits for it to end. */
    if (indexer_runs) {
        catalog->sweep_due = 0;
        return;
    }
    double now = clock_seconds();
    if (atomic_load(&catalog->sweeping) || now < catalog->sweep_due) return;

    double keep = (double)catalog->shared.settings->keep_versions_ms / 1000;
    catalog->sweep_due = now + MAX(MIN(keep / 4, 60), 0.25);
    catalog->sweep_seconds = keep;
    catalog->sweep.run = sweep;
    atomic_store(&catalog->sweeping, true);
    pool_submit(pool, &catalog->sweep);
}

void catalog_stop(struct catalog *catalog, int signal_number) {
    catalog->shared.stopping = true;
    for (struct dataset *dataset = catalog->first; dataset; dataset = dataset->next) {
        indexer_process_signal(dataset->indexer, signal_number);
        indexer_process_signal(dataset->verifier, signal_number);
    }
}

void catalog_free(struct catalog *catalog) {
    while (catalog->first) {
        struct dataset *dataset = catalog->first;
        catalog->first = dataset->next;
        dataset_retire(dataset);
        free(dataset);
    }
}
