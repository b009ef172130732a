#include "catalog/catalog.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "catalog/cache.h"

static struct dataset **place_of(struct catalog *catalog, const char *name) {
    struct dataset **place = &catalog->first;
    while (*place && strcmp((*place)->name, name) != 0) place = &(*place)->next;
    return place;
}

static int add(struct catalog *catalog, struct dataset **place, const char *name,
               struct error *err) {
    struct dataset *dataset = malloc(sizeof *dataset + strlen(name) + 1);
    if (!dataset) return error_memory(err);
    *dataset =
        (struct dataset){&catalog->shared, .name = memcpy(dataset + 1, name, strlen(name) + 1)};
    *place = dataset;
    return 0;
}

int catalog_load(struct catalog *catalog, const struct config *config, struct error *err) {
    const struct config_dataset *first = config->datasets, *end = first + config->dataset_count,
                                *entry;
    memcpy(catalog->shared.folder, config->folder, sizeof config->folder);
    for (struct dataset *dataset = catalog_first(catalog); dataset;
         dataset = catalog_next(dataset)) {
        for (entry = first; entry < end && strcmp(entry->name, dataset->name) != 0;) entry++;
        if (entry < end) continue;
        log_write(LOG_INFO, "%s: it has left the config, and is no longer served", dataset->name);
        dataset_retire(dataset);
    }
    for (entry = first; entry < end; entry++) {
        struct dataset **place = place_of(catalog, entry->name);
        if (!*place) TRY(add(catalog, place, entry->name, err));
        dataset_load(*place, &entry->dataset_config);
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
    double keep = (double)catalog->shared.settings->keep_versions_ms / 1000, now = clock_seconds();
    bool awaited = false; /* a child may be about to use any file, however old */
    for (struct dataset *dataset = catalog_first(catalog); dataset;
         dataset = catalog_next(dataset)) {
        dataset_tick(dataset);
        awaited |= dataset->indexer || dataset->verifier;
    }
    if (awaited) catalog->sweep_due = 0;
    if (awaited || atomic_load(&catalog->sweeping) || now < catalog->sweep_due) return;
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
    for (struct dataset *dataset; (dataset = catalog->first); free(dataset)) {
        catalog->first = dataset->next;
        dataset_retire(dataset);
    }
}
