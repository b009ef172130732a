#include "catalog/dataset.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "catalog/cache.h"

/* At least a second, since streams note their use of a version only a few times a second. */
static double keep_seconds(const struct dataset *dataset) {
    return MAX((double)dataset->shared->settings->keep_versions_ms / 1000, 1);
}

/* The pointer in the list of older versions that leads to this one, or the NULL at its end. */
static struct version **link_to_older(struct dataset *dataset, const char *fingerprint) {
    struct version **link = &dataset->older;
    while (*link && strcmp((*link)->fingerprint, fingerprint) != 0) link = &(*link)->older;
    return link;
}

static void drop_older(struct version **link) {
    struct version *version = *link;
    if (version) *link = version->older;
    version_release(&version);
}

/* The file keeps the time of its last use, for the sweep and for the next daemon. */
static void expire_older(struct version **link) {
    store_mark_used((*link)->store, clock_seconds() - (*link)->used_at);
    drop_older(link);
}

static void add_older(struct dataset *dataset, struct version *version) {
    drop_older(link_to_older(dataset, version->fingerprint));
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
    if (result->error.code) return NULL;
    char path[PATH_MAX];
    if (path_resolve(path, dataset->shared->config->cache_dir, result->index, &result->error) < 0)
        return NULL;
    struct version *version = NULL;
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
        drop_older(link_to_older(dataset, version->fingerprint));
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
    bool outdated = dataset->new_settings;
    bool left_pipes_unread = !result->error.code && !*result->index;
    if (!outdated && !left_pipes_unread) take_result(dataset, result);
    if (dataset->load_again) start_load(dataset);
}

/* Pipes can be read only once, so a reload leaves them alone unless the settings have changed. */
static void start_load(struct dataset *dataset) {
    json_t *task = json_pack("{sOsb}", "keys", dataset->settings, "pipes", dataset->new_settings);
    dataset->load_again = false;
    dataset->new_settings = false;
    dataset->started_at = clock_seconds();
    snprintf(dataset->progress, sizeof dataset->progress, "starting");

    struct indexer_process_calls calls = {
        .context = dataset, .progress = on_progress, .done = on_loaded};
    struct indexer_process_result failure;
    if (run_task(dataset, &dataset->indexer, task, calls, &failure.error) < 0)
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
    dataset->load_again = true;
    dataset->unservable = (struct digest_text){0};
    if (!dataset->indexer) start_load(dataset);
}

void dataset_retire(struct dataset *dataset) {
    indexer_process_signal(dataset->indexer, SIGTERM);
    json_decref(dataset->settings);
    dataset->settings = NULL;
    if (dataset->current) add_older(dataset, dataset->current);
    dataset->current = NULL;
    while (dataset->older) expire_older(&dataset->older);
}

static void on_verified(void *context, struct indexer_process_result *result) {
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
        dataset->unservable = dataset->being_verified;
        log_write(LOG_WARNING, "%s: version %s cannot be served: %s", dataset->name,
                  dataset->unservable.text, result->error.message);
    }
}

static void start_verifier(struct dataset *dataset, const char *fingerprint) {
    snprintf(dataset->being_verified.text, sizeof dataset->being_verified.text, "%s", fingerprint);
    json_t *task = json_pack("{ss}", "fingerprint", fingerprint);
    struct indexer_process_calls calls = {.context = dataset, .done = on_verified};
    struct indexer_process_result failure;
    if (run_task(dataset, &dataset->verifier, task, calls, &failure.error) < 0)
        on_verified(dataset, &failure);
}

/* Starts to bring an older version back from the cache, and returns whether the client should ask
 * again. Versions are verified one at a time, so a later request may be the one that starts it. */
static bool restore_version(struct dataset *dataset, const char *fingerprint) {
    if (dataset->verifier && strcmp(fingerprint, dataset->being_verified.text) == 0) return true;
    if (strcmp(fingerprint, dataset->unservable.text) == 0) return false;
    char path[PATH_MAX];
    if (!cache_version_path(path, dataset->shared->config->cache_dir, dataset->name, fingerprint))
        return false;
    if (!cache_is_fresh(path, keep_seconds(dataset))) return false;
    if (!dataset->verifier) start_verifier(dataset, fingerprint);
    return true;
}

int dataset_find(struct dataset *dataset, const char *fingerprint, struct version **version,
                 struct error *err) {
    struct version *current = dataset->current;
    bool wants_current =
        !*fingerprint || (current && strcmp(fingerprint, current->fingerprint) == 0);
    *version = wants_current ? current : *link_to_older(dataset, fingerprint);
    if (*version) {
        (*version)->used_at = clock_seconds();
        return 0;
    }
    if (!wants_current && restore_version(dataset, fingerprint))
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
    struct version *kept = *link_to_older(version->dataset, version->fingerprint);
    if (kept) kept->used_at = clock_seconds();
}

void dataset_tick(struct dataset *dataset) {
    double now = clock_seconds();
    for (struct version **link = &dataset->older; *link;) {
        if (now - (*link)->used_at > keep_seconds(dataset))
            expire_older(link);
        else
            link = &(*link)->older;
    }
}

const char *dataset_state(const struct dataset *dataset) {
    if (dataset->current) return "ready";
    return dataset->indexer ? "loading" : "failed";
}
