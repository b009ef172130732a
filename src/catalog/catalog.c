#include "catalog/catalog.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

void catalog_init(struct catalog *catalog, uv_loop_t *loop, const struct config *config,
                  const struct server_settings *settings,
                  void (*on_change)(const struct dataset *dataset)) {
    *catalog = (struct catalog){
        .shared = {.config = config, .settings = settings, .on_change = on_change}};
    struct dataset_context *shared = &catalog->shared;
    indexer_queue_init(&shared->indexers, loop, settings, config->cache_dir, shared->folder);
}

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
        TRY(dataset_load(dataset, &config->datasets[i].dataset_config, err));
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
        counts.ready += dataset->current || dataset->built_shard;
        counts.loading += dataset_is_loading(dataset);
        counts.failed += !dataset_is_loading(dataset) && dataset->error.code;
    }
    return counts;
}

int catalog_find(const struct catalog *catalog, const char *name, const json_t *client_names,
                 struct dataset **found, struct error *err) {
    for (*found = catalog_first(catalog); *found; *found = catalog_next(*found))
        if (strcmp((*found)->name, name) == 0 && dataset_admits(*found, client_names)) return 0;
    struct nearest nearest = {.word = name};
    for (struct dataset *dataset = catalog_first(catalog); dataset; dataset = catalog_next(dataset))
        if (dataset_admits(dataset, client_names)) nearest_offer(&nearest, dataset->name);
    if (!nearest.best)
        return error_set(err, -ENOENT, "unknown dataset '%s'; there is none for this client",
                         excerpt(span_of(name)).text);
    return error_set(err, -ENOENT, "unknown dataset '%s'; the nearest is '%s'",
                     excerpt(span_of(name)).text, nearest.best);
}

/* These two run on a worker. */
static enum pool_progress sweep(struct pool_job *job) {
    struct catalog *catalog = CONTAINER_OF(job, struct catalog, sweep);
    cache_sweep(catalog->shared.config->cache_dir, catalog->sweep_seconds, catalog->sweep_spares);
    return POOL_FINISHED;
}

static void end_sweep(struct pool_job *job) {
    struct catalog *catalog = CONTAINER_OF(job, struct catalog, sweep);
    json_decref(catalog->sweep_spares);
    atomic_store(&catalog->sweeping, false);
}

static int spare_parts(json_t *files, const struct dataset *dataset) {
    if (dataset->indexer) return json_object_set_new(files, CACHE_ALL_PARTS, json_true());
    if (!dataset->current) return 0;
    const json_t *parts = json_object_get(store_meta(dataset->current->store), "parts_used");
    int rc = 0;
    for (size_t i = 0; i < json_array_size(parts); i++)
        rc |= json_object_set_new(files, json_string_value(json_array_get(parts, i)), json_true());
    return rc;
}

/* An indexer may be about to use its file, however old that is, and the next reload needs the parts
 * of the current index. NULL if out of memory. */
static json_t *files_to_spare(const struct catalog *catalog) {
    json_t *files = json_object();
    int rc = 0;
    for (const struct dataset *dataset = catalog_first(catalog); dataset;
         dataset = catalog_next(dataset)) {
        for (size_t i = 0; dataset->indexer && i < COUNT_OF(dataset->index_names); i++)
            rc |= json_object_set_new(files, dataset->index_names[i].text, json_true());
        rc |= spare_parts(files, dataset);
        if (dataset->verifier)
            rc |= json_object_set_new(files, dataset->verified_file.name.text, json_true());
    }
    if (rc == 0) return files;
    json_decref(files);
    return NULL;
}

static void sweep_if_due(struct catalog *catalog, pool_t *pool) {
    double now = clock_seconds();
    bool is_due = catalog->shared.cache_changed || now >= catalog->sweep_due;
    if (!is_due || atomic_load(&catalog->sweeping)) return;
    catalog->sweep_spares = files_to_spare(catalog);
    if (!catalog->sweep_spares) return;

    double keep = (double)catalog->shared.settings->keep_versions_ms / 1000;
    catalog->shared.cache_changed = false;
    catalog->sweep_due = now + MAX(MIN(keep / 4, 60), 0.25);
    catalog->sweep_seconds = keep;
    catalog->sweep = (struct pool_job){.run_slice = sweep, .done = end_sweep};
    atomic_store(&catalog->sweeping, true);
    pool_submit(pool, &catalog->sweep_account, &catalog->sweep);
}

void catalog_tick(struct catalog *catalog, pool_t *pool) {
    for (struct dataset *dataset = catalog_first(catalog); dataset; dataset = catalog_next(dataset))
        dataset_tick(dataset);
    open_versions_close_unused(&catalog->shared.versions, pool);
    sweep_if_due(catalog, pool);
}

void catalog_stop(struct catalog *catalog, int signal_number) {
    catalog->shared.stopping = true;
    for (struct dataset *dataset = catalog->first; dataset; dataset = dataset->next) {
        indexer_task_signal(dataset->indexer, signal_number);
        indexer_task_signal(dataset->verifier, signal_number);
        indexer_task_signal(dataset->rechecker, signal_number);
    }
}

void catalog_free(struct catalog *catalog) {
    while (catalog->first) {
        struct dataset *dataset = catalog->first;
        catalog->first = dataset->next;
        dataset_retire(dataset);
        json_decref(dataset->readers);
        free(dataset);
    }
    open_versions_close_unused(&catalog->shared.versions, NULL);
    assert(catalog->shared.versions.count == 0);
    indexer_queue_close(&catalog->shared.indexers);
}
