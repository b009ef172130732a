#include "catalog/dataset.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "catalog/older_versions.h"
#include "wire/message.h"

enum { DELETION_CHECK_SECONDS = 1 };

/* At least a second, since streams note their use of a version only a few times a second. */
static double keep_seconds(const struct dataset *dataset) {
    return MAX((double)dataset->shared->settings->keep_versions_ms / 1000, 1);
}

static void on_damaged(void *context, struct file_id file) {
    const struct dataset *dataset = context;
    open_versions_mark_damaged(&dataset->shared->versions, file);
}

/* Takes ownership of request. NULL if out of memory. */
static indexer_task_t *queue_task(struct dataset *dataset, json_t *request,
                                  struct indexer_task_calls calls) {
    struct dataset_context *shared = dataset->shared;
    const struct server_settings *settings = shared->settings;
    json_t *common = json_pack("{sssisIsssIsI}", "name", dataset->name, "daemon", getpid(),
                               "threads", (json_int_t)shared->config->server.threads, "python",
                               settings->python, "index_memory", (json_int_t)settings->index_memory,
                               "verify_first", (json_int_t)settings->verify_first);
    if (json_object_update_new(request, common) < 0) {
        json_decref(request);
        return NULL;
    }
    calls.context = dataset;
    calls.damaged = on_damaged;
    return indexer_queue_add(&shared->indexers, request, calls);
}

/* NULL after a failure, which is then in the result. */
static struct version *open_result(struct dataset *dataset, struct indexer_result *result) {
    if (result->error.code) return NULL;
    struct version *version;
    if (version_new(&version, dataset, dataset->name, &result->store, &result->error) < 0)
        return NULL;
    version->is_kept = result->kept;
    version->awaits_recheck = result->unverified;
    return version;
}

static void set_progress(struct dataset *dataset, const char *text) {
    snprintf(dataset->progress, sizeof dataset->progress, "%s", text);
}

static void on_started(void *context) {
    struct dataset *dataset = context;
    dataset->started_at = clock_seconds();
    set_progress(dataset, "starting");
}

static void on_progress(void *context, const char *text) {
    struct dataset *dataset = context;
    set_progress(dataset, text);
    dataset->shared->on_change(dataset);
}

static bool is_sound_and_same_file(const struct version *known, const struct version *opened) {
    return !store_is_damaged(known->store) &&
           file_id_equal(store_file_id(known->store), store_file_id(opened->store));
}

/* Takes over the caller's hold on version. */
static void make_current(struct dataset *dataset, struct version *version) {
    if (dataset->current && is_sound_and_same_file(dataset->current, version)) {
        dataset->current->awaits_recheck = version->awaits_recheck;
        version_release(&version);
        return;
    }
    if (dataset->current) older_versions_add(&dataset->older, dataset->current);
    older_versions_remove(&dataset->older, version->fingerprint);
    open_versions_add(&dataset->shared->versions, version);
    dataset->current = version;
    dataset->suspect = (struct digest_text){0};
}

static void take_result(struct dataset *dataset, struct indexer_result *result) {
    struct version *version = result->built_shard ? NULL : open_result(dataset, result);
    dataset->error = result->error.code ? result->error : result->stale;
    dataset->is_stale = version && result->stale.code;
    dataset->built_shard = result->built_shard;
    dataset->loads++;
    dataset->failed_loads += dataset->error.code != 0;
    if (version) make_current(dataset, version);
    if (!result->error.code) {
        dataset->cached = result->cached;
        dataset->load_seconds = clock_seconds() - dataset->started_at;
    }
    dataset->shared->on_change(dataset);
}

static void start_load(struct dataset *dataset);

static void on_loaded(void *context, struct indexer_result *result) {
    struct dataset *dataset = context;
    dataset->indexer = NULL;
    dataset->shared->cache_changed = true;
    if (dataset->shared->stopping || !dataset->settings) return;
    bool outdated = dataset->new_settings;
    bool left_pipes_unread = !result->error.code && !result->store && !result->built_shard;
    if (!outdated && !left_pipes_unread) take_result(dataset, result);
    if (dataset->load_again) start_load(dataset);
}

/* Pipes can be read only once, so a reload leaves them alone unless the settings have changed or
 * what was read from them is lost. */
static void start_load(struct dataset *dataset) {
    bool is_lost = !dataset->current && !*dataset->suspect.text && !dataset->error.code;
    const json_t *index_flags = dataset->shared->index_flags;
    json_t *request = json_pack("{sOsbsbsb}", "keys", dataset->settings, "pipes",
                                dataset->new_settings || is_lost, "may_skip_verifying",
                                !index_flags, "may_be_stale", !index_flags && !dataset->current);
    if (index_flags && json_object_update(request, (json_t *)index_flags) < 0) {
        json_decref(request);
        request = NULL;
    }
    dataset->load_again = false;
    dataset->new_settings = false;
    set_progress(dataset, INDEXER_QUEUED);

    struct indexer_task_calls calls = {
        .started = on_started, .progress = on_progress, .done = on_loaded};
    dataset->indexer = queue_task(dataset, request, calls);
    if (dataset->indexer) return;
    struct indexer_result failure = {0};
    error_memory(&failure.error);
    take_result(dataset, &failure);
}

/* A load that is under way may have looked at the files already, so another follows it. */
static void request_load(struct dataset *dataset) {
    if (!dataset->indexer)
        start_load(dataset);
    else if (!indexer_task_is_queued(dataset->indexer))
        dataset->load_again = true;
}

int dataset_load(struct dataset *dataset, const struct dataset_config *dataset_config,
                 struct error *err) {
    json_decref(dataset->readers);
    dataset->readers = json_incref(dataset_config->readers);
    const char *folder = dataset->shared->folder;
    TRY(cache_index_name(&dataset->index_names[0], dataset_config, NULL, err));
    TRY(cache_index_name(&dataset->index_names[1], dataset_config, folder, err));
    dataset->version_prefix = cache_version_prefix(dataset->name, dataset_config, folder);

    if (!json_equal(dataset->settings, dataset_config->given)) {
        dataset->new_settings = true;
        indexer_task_signal(dataset->indexer, SIGTERM);
    }
    json_decref(dataset->settings);
    dataset->settings = json_incref(dataset_config->given);
    dataset->kind = dataset_config->kind;
    dataset->unservable = (struct digest_text){0};
    request_load(dataset);
    return 0;
}

void dataset_retire(struct dataset *dataset) {
    indexer_task_signal(dataset->rechecker, SIGTERM);
    indexer_task_signal(dataset->indexer, SIGTERM);
    json_decref(dataset->settings);
    dataset->settings = NULL;
    dataset->suspect = (struct digest_text){0};
    if (dataset->current) older_versions_add(&dataset->older, dataset->current);
    dataset->current = NULL;
    older_versions_expire(&dataset->older, -INFINITY);
}

/* For a suspect version that has turned out to be lost. */
static void rebuild(struct dataset *dataset) {
    dataset->suspect = (struct digest_text){0};
    dataset->error.code = 0;
    request_load(dataset);
    indexer_task_hurry(dataset->indexer);
}

static bool is_current(const struct dataset *dataset, const char *fingerprint) {
    return dataset->current && strcmp(fingerprint, dataset->current->fingerprint) == 0;
}

static void on_verified(void *context, struct indexer_result *result) {
    struct dataset *dataset = context;
    dataset->verifier = NULL;
    if (dataset->shared->stopping || !dataset->settings) return;
    const char *fingerprint = dataset->being_verified.text;
    bool was_suspect = strcmp(fingerprint, dataset->suspect.text) == 0;
    struct version *version = open_result(dataset, result);
    if (!version) {
        dataset->unservable = dataset->being_verified;
        log_write(LOG_WARNING, "%s: version %s cannot be served: %s", dataset->name, fingerprint,
                  result->error.message);
        if (was_suspect) rebuild(dataset);
        return;
    }
    version->has_foreign_infer = dataset->verified_file.has_foreign_infer;
    if (was_suspect) {
        log_write(LOG_INFO, "%s: its index is sound, and is served again", dataset->name);
        make_current(dataset, version);
    } else if (is_current(dataset, fingerprint)) {
        version_release(&version);
    } else {
        open_versions_add(&dataset->shared->versions, version);
        older_versions_add(&dataset->older, version);
    }
}

static void start_verifier(struct dataset *dataset, const char *fingerprint,
                           const struct kept_version *file) {
    snprintf(dataset->being_verified.text, sizeof dataset->being_verified.text, "%s", fingerprint);
    dataset->verified_file = *file;
    bool is_suspect = strcmp(fingerprint, dataset->suspect.text) == 0;
    json_t *request = json_pack("{sssssb}", "fingerprint", fingerprint, "file", file->name.text,
                                "may_skip_verifying", !is_suspect);
    dataset->verifier =
        queue_task(dataset, request, (struct indexer_task_calls){.done = on_verified});
    indexer_task_hurry(dataset->verifier);
}

static bool find_in_cache(const struct dataset *dataset, const char *fingerprint, double seconds,
                          struct kept_version *file) {
    return cache_find_version(file, dataset->shared->config->cache_dir, &dataset->version_prefix,
                              fingerprint, seconds);
}

/* Starts to bring an older version back from the cache, and returns whether the client should ask
 * again. Versions are verified one at a time, so a later request may be the one that starts it. */
static bool restore_version(struct dataset *dataset, const char *fingerprint) {
    if (dataset->verifier && strcmp(fingerprint, dataset->being_verified.text) == 0) return true;
    if (strcmp(fingerprint, dataset->unservable.text) == 0) return false;
    struct kept_version file;
    if (!find_in_cache(dataset, fingerprint, keep_seconds(dataset), &file)) return false;
    if (!dataset->verifier) start_verifier(dataset, fingerprint, &file);
    return true;
}

static void report_damage(const struct dataset *dataset, const struct version *version) {
    log_write(
        LOG_WARNING,
        "%s: the index of version %s is damaged, or was opened for writing; its streams pause "
        "while it is checked or rebuilt",
        dataset->name, version->fingerprint);
}

/* The file may only have been opened, and its sources may have changed since. So the same version
 * is served again if it passes a check, and only otherwise is the dataset rebuilt. */
static void repair(struct dataset *dataset) {
    for (;;) {
        const struct version *damaged = older_versions_find_damaged(dataset->older);
        if (!damaged) break;
        report_damage(dataset, damaged);
        older_versions_remove(&dataset->older, damaged->fingerprint);
    }
    if (dataset->current && store_is_damaged(dataset->current->store)) {
        report_damage(dataset, dataset->current);
        snprintf(dataset->suspect.text, sizeof dataset->suspect.text, "%s",
                 dataset->current->fingerprint);
        version_release(&dataset->current);
        if (!dataset->indexer) set_progress(dataset, "checking its index");
    }
    if (!*dataset->suspect.text || dataset->verifier) return;
    struct kept_version file;
    if (find_in_cache(dataset, dataset->suspect.text, INFINITY, &file) && !file.has_foreign_infer)
        start_verifier(dataset, dataset->suspect.text, &file);
    else
        rebuild(dataset);
}

int dataset_find(struct dataset *dataset, const char *fingerprint, struct version **version,
                 struct error *err) {
    repair(dataset);
    struct version *current = dataset->current;
    bool wants_current = !*fingerprint || is_current(dataset, fingerprint);
    *version = wants_current ? current : older_versions_find(dataset->older, fingerprint);
    if (*version) {
        (*version)->used_at = clock_seconds();
        return 0;
    }
    if (!wants_current && restore_version(dataset, fingerprint))
        return error_set(err, -EAGAIN, "dataset '%s' is loading: checking an older version",
                         dataset->name);
    if (dataset_is_loading(dataset)) { /* it may be about to have that fingerprint */
        indexer_task_hurry(dataset->indexer);
        return error_set(err, -EAGAIN, "dataset '%s' is loading: %s", dataset->name,
                         dataset->progress);
    }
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
    struct version *kept = older_versions_find(version->dataset->older, version->fingerprint);
    if (kept) kept->used_at = clock_seconds();
}

static const char *stamp_of(const struct version *version) {
    return wire_text(store_meta(version->store), "stamp");
}

bool dataset_has_replaced(const struct version *version) {
    const struct version *current = version->dataset->current;
    if (current == version || !is_current(version->dataset, version->fingerprint)) return false;
    return strcmp(stamp_of(current), stamp_of(version)) == 0 && store_is_deleted(version->store);
}

/* The indexer has reported any damage already, which leads to a repair. */
static void on_rechecked(void *context, struct indexer_result *result) {
    struct dataset *dataset = context;
    const char *fingerprint = dataset->being_rechecked.text;
    dataset->rechecker = NULL;
    if (dataset->shared->stopping || !dataset->settings) return;
    if (result->error.code)
        log_write(LOG_WARNING, "%s: version %s failed its check in the background: %s",
                  dataset->name, fingerprint, result->error.message);
    else
        log_write(LOG_INFO, "%s: version %s passed its check in the background", dataset->name,
                  fingerprint);
}

static void start_rechecker(struct dataset *dataset) {
    struct version *version = dataset->current;
    if (!version || !version->awaits_recheck) version = dataset->older;
    while (version && !version->awaits_recheck) version = version->older;
    if (!version) return;
    version->awaits_recheck = false;
    struct kept_version file;
    if (!find_in_cache(dataset, version->fingerprint, INFINITY, &file)) return;
    snprintf(dataset->being_rechecked.text, sizeof dataset->being_rechecked.text, "%s",
             version->fingerprint);
    json_t *request = json_pack("{sssssb}", "fingerprint", version->fingerprint, "file",
                                file.name.text, "background", true);
    dataset->rechecker =
        queue_task(dataset, request, (struct indexer_task_calls){.done = on_rechecked});
}

void dataset_tick(struct dataset *dataset) {
    repair(dataset);
    if (!dataset->rechecker) start_rechecker(dataset);
    older_versions_expire(&dataset->older, keep_seconds(dataset));
    double now = clock_seconds();
    if (now - dataset->deletions_checked_at < DELETION_CHECK_SECONDS) return;
    dataset->deletions_checked_at = now;
    older_versions_forget_deleted(&dataset->older);
}

bool dataset_admits(const struct dataset *dataset, const json_t *names) {
    if (!dataset->readers) return true;
    for (size_t i = 0; i < json_array_size(names); i++)
        for (size_t j = 0; j < json_array_size(dataset->readers); j++)
            if (json_equal(json_array_get(names, i), json_array_get(dataset->readers, j)))
                return true;
    return false;
}

bool dataset_is_loading(const struct dataset *dataset) {
    return dataset->indexer || *dataset->suspect.text;
}

const char *dataset_state(const struct dataset *dataset) {
    if (dataset->current) return "ready";
    return dataset_is_loading(dataset) ? "loading" : "failed";
}
