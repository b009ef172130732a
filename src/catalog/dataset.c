#include "catalog/dataset.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "catalog/cache.h"

static double keep_seconds(const struct dataset *dataset) {
    return MAX((double)dataset->shared->settings->keep_versions_ms / 1000,
               1); /* uses are noted by the tick */
}

static struct version **place_of(struct dataset *dataset, const char *fingerprint) {
    struct version **place = &dataset->older;
    while (*place && strcmp((*place)->fingerprint, fingerprint) != 0) place = &(*place)->older;
    return place;
}

static void drop_older(struct version **place) {
    struct version *version = *place;
    if (version) *place = version->older;
    version_release(&version);
}

/* The file keeps the time of its last use, for the sweep and for the next daemon. */
static void expire(struct version **place) {
    store_mark_used((*place)->store, clock_seconds() - (*place)->used_at);
    drop_older(place);
}

static void add_older(struct dataset *dataset, struct version *version) {
    drop_older(place_of(dataset, version->fingerprint));
    version->used_at = clock_seconds();
    version->older = dataset->older;
    dataset->older = version;
}

static int run_task(struct dataset *dataset, indexer_process_t **indexer, json_t *task,
                    struct indexer_process_calls calls, struct error *err) {
    const struct dataset_context *shared = dataset->shared;
    json_object_update_new(task, json_pack("{sssisI}", "name", dataset->name, "daemon", getpid(),
                                           "threads", (json_int_t)shared->config->server.threads));
    return indexer_process_start(indexer, shared->loop, shared->folder, shared->config->cache_dir,
                                 task, calls, err);
}

/* NULL after a failure, which is then in the result. */
static struct version *open_result(struct dataset *dataset, struct indexer_process_result *result) {
    struct version *version = NULL;
    char path[PATH_MAX];
    if (!result->error.code &&
        !path_resolve(path, dataset->shared->config->cache_dir, result->index, &result->error))
        version_open(&version, dataset, dataset->name, path, &result->error);
    return version;
}

static void on_progress(void *context, const char *text) {
    struct dataset *dataset = context;
    snprintf(dataset->progress, sizeof dataset->progress, "%s", text);
    dataset->shared->on_change(dataset);
}

static void take_result(struct dataset *dataset, struct indexer_process_result *result) {
    struct version *version = open_result(dataset, result);
    dataset->error = result->error;
    dataset->loads++;
    dataset->failed_loads += !version;
    if (version) {
        if (dataset->current) add_older(dataset, dataset->current);
        drop_older(place_of(dataset, version->fingerprint));
        dataset->current = version;
        dataset->cached = result->cached;
        dataset->load_seconds = clock_seconds() - dataset->started_at;
    }
    dataset->shared->on_change(dataset);
}

static void start_load(struct dataset *dataset);

static void on_loaded(void *context, struct indexer_process_result *result) {
    struct dataset *dataset = context;
    dataset->indexer = NULL;
    if (dataset->shared->stopping || !dataset->settings) return;
    if (!dataset->new_settings && (result->error.code || *result->index))
        take_result(dataset, result);
    if (dataset->again) start_load(dataset);
}

static void start_load(struct dataset *dataset) {
    struct indexer_process_result failure;
    json_t *task = json_pack("{sOsb}", "keys", dataset->settings, "pipes", dataset->new_settings);
    dataset->again = dataset->new_settings = false;
    dataset->started_at = clock_seconds();
    snprintf(dataset->progress, sizeof dataset->progress, "starting");
    if (run_task(dataset, &dataset->indexer, task,
                 (struct indexer_process_calls){dataset, on_progress, on_loaded},
                 &failure.error) < 0)
        take_result(dataset, &failure);
}

void dataset_load(struct dataset *dataset, const struct dataset_config *dataset_config) {
    if (!json_equal(dataset->settings, dataset_config->given)) {
        dataset->new_settings = true;
        indexer_process_signal(dataset->indexer, SIGTERM);
    }
    json_decref(dataset->settings);
    dataset->settings = json_incref(dataset_config->given);
    dataset->kind = dataset_config->kind;
    dataset->again = true;
    dataset->lost = (struct digest_text){0};
    if (!dataset->indexer) start_load(dataset);
}

void dataset_retire(struct dataset *dataset) {
    indexer_process_signal(dataset->indexer, SIGTERM);
    json_decref(dataset->settings);
    dataset->settings = NULL;
    if (dataset->current) add_older(dataset, dataset->current);
    dataset->current = NULL;
    while (dataset->older) expire(&dataset->older);
}

static void on_revived(void *context, struct indexer_process_result *result) {
    struct dataset *dataset = context;
    dataset->verifier = NULL;
    if (dataset->shared->stopping || !dataset->settings) return;
    struct version *version = open_result(dataset, result);
    if (version && dataset->current &&
        strcmp(version->fingerprint, dataset->current->fingerprint) == 0) {
        version_release(&version);
    } else if (version) {
        add_older(dataset, version);
    } else {
        dataset->lost = dataset->being_revived;
        log_write(LOG_WARNING, "%s: version %s cannot be served: %s", dataset->name,
                  dataset->lost.text, result->error.message);
    }
}

/* Whether the cache has that version. It must be verified first, one at a time. */
static bool revive(struct dataset *dataset, const char *fingerprint) {
    char path[PATH_MAX];
    if (dataset->verifier && strcmp(fingerprint, dataset->being_revived.text) == 0) return true;
    if (strcmp(fingerprint, dataset->lost.text) == 0 ||
        !cache_version_path(path, dataset->shared->config->cache_dir, dataset->name, fingerprint) ||
        !cache_is_fresh(path, keep_seconds(dataset)))
        return false;
    if (dataset->verifier) return true;
    snprintf(dataset->being_revived.text, sizeof dataset->being_revived.text, "%s", fingerprint);
    struct indexer_process_result failure;
    if (run_task(dataset, &dataset->verifier, json_pack("{ss}", "fingerprint", fingerprint),
                 (struct indexer_process_calls){dataset, .done = on_revived}, &failure.error) < 0)
        on_revived(dataset, &failure);
    return true;
}

int dataset_find(struct dataset *dataset, const char *fingerprint, struct version **version,
                 struct error *err) {
    struct version *current = dataset->current;
    bool wants_current =
        !*fingerprint || (current && strcmp(fingerprint, current->fingerprint) == 0);
    if ((*version = wants_current ? current : *place_of(dataset, fingerprint))) {
        (*version)->used_at = clock_seconds();
        return 0;
    }
    if (!wants_current && revive(dataset, fingerprint))
        return error_set(err, -EAGAIN, "dataset '%s' is loading: checking an older version",
                         dataset->name);
    if (dataset->indexer) /* it may be about to have that fingerprint */
        return error_set(err, -EAGAIN, "dataset '%s' is loading: %s", dataset->name,
                         dataset->progress);
    if (!current)
        return error_set(err, -EIO, "dataset '%s' failed to load: %s", dataset->name,
                         dataset->error.message);
    return error_set(
        err, -ESTALE,
        "dataset '%s' has changed, or differs between replicas: its fingerprint is %s, "
        "and version %s is not kept here (see keep_versions); serve that data here, "
        "or close this process's streams on it and start anew",
        dataset->name, current->fingerprint, excerpt(span_of(fingerprint)).text);
}

void dataset_note_use(const struct version *version) {
    struct version *kept = *place_of(version->dataset, version->fingerprint);
    if (kept) kept->used_at = clock_seconds();
}

void dataset_tick(struct dataset *dataset) {
    double now = clock_seconds();
    for (struct version **place = &dataset->older; *place;) {
        if (now - (*place)->used_at > keep_seconds(dataset))
            expire(place);
        else
            place = &(*place)->older;
    }
}

const char *dataset_state(const struct dataset *dataset) {
    return dataset->current ? "ready" : dataset->indexer ? "loading" : "failed";
}
