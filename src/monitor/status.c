#include "monitor/status.h"

#include <unistd.h>

#include "base/clock.h"
#include "monitor/mixture_totals.h"
#include "stream/flow.h"

/* Adds a member to *object, and takes ownership of value. If memory runs out, *object is released
 * and becomes NULL, and further calls leave it so. */
static void put(json_t **object, const char *name, json_t *value) {
    if (json_object_set_new(*object, name, value) == 0) return;
    json_decref(*object);
    *object = NULL;
}

/* For a message, which is left out if it cannot be added. */
static void put_optional_text(json_t *object, const char *name, const char *text) {
    json_object_set_new(object, name, json_string(text));
}

static json_t *older_fingerprints(const struct dataset *dataset) {
    json_t *list = json_array();
    for (const struct version *version = dataset->older; version; version = version->older)
        json_array_append_new(list, json_string(version->fingerprint));
    return list;
}

static json_t *dataset_status(const struct dataset *dataset) {
    const struct version *current = dataset->current;
    const struct kind *kind = current ? current->kind : dataset->kind;
    json_t *status = json_object();
    put(&status, "name", json_string(dataset->name));
    put(&status, "kind", json_string(kind ? kind->name : "published"));
    put(&status, "state", json_string(dataset_state(dataset)));
    if (dataset_is_loading(dataset)) put_optional_text(status, "progress", dataset->progress);
    if (dataset->error.code) put_optional_text(status, "error", dataset->error.message);
    put(&status, "older_versions", older_fingerprints(dataset));
    if (!current) return status;

    put(&status, "fingerprint", json_string(current->fingerprint));
    put(&status, "rows", json_incref(json_object_get(current->info, "rows")));
    put(&status, "cached", json_boolean(dataset->cached));
    put(&status, "load_seconds", json_real(dataset->load_seconds));
    return status;
}

static json_t *stream_status(const struct stream *stream) {
    const struct stream_options *options = &stream->plan.options;
    const struct meter *meter = &stream->meter;
    json_t *status = json_object();
    put(&status, "client", json_string(stream->address.client.text));
    put(&status, "job", options->job ? json_string(options->job) : json_null());
    put(&status, "fingerprint",
        stream->plan.mixture ? json_null() : plan_fingerprint(&stream->plan));
    put(&status, "dataset", json_string(stream->name.text));
    put(&status, "split", json_string(options->split));
    put(&status, "rank", json_integer(options->rank));
    put(&status, "world_size", json_integer(options->world_size));
    put(&status, "batch_size", json_integer(options->batch_size));
    put(&status, "transport", json_string(sharing_is_on(&stream->sharing) ? "shm" : "socket"));
    put(&status, "epoch", json_integer((json_int_t)stream->next_send.epoch));
    put(&status, "position", json_integer((json_int_t)stream->next_send.position));
    put(&status, "samples_sent", json_integer((json_int_t)meter->total.samples));
    put(&status, "samples_per_second", json_real(meter->rates.samples));
    put(&status, "trainer_wait_share", json_real(meter->rates.trainer_wait_seconds));
    put(&status, "ring_wait_share", json_real(meter->rates.ring_wait_seconds));
    put(&status, "disk_wait_share", json_real(meter->rates.disk_wait_seconds));
    put(&status, "disk_bytes_read", json_integer((json_int_t)meter->total.disk_bytes));
    put(&status, "disk_bytes_per_second", json_real(meter->rates.disk_bytes));
    put(&status, "beyond_memory", json_boolean(stream->paging.is_beyond_memory));
    put(&status, "ring_ready", json_integer((json_int_t)flow_ready_slots(stream)));
    put(&status, "ring_slots", json_integer((json_int_t)stream->ring.slots));
    put(&status, "memory_bytes", json_integer((json_int_t)ring_bytes(&stream->ring)));
    put(&status, "waiting_for", json_string(flow_waits_for_daemon(stream) ? "feeder" : "trainer"));
    return status;
}

/* What one client may know of. */
struct view {
    const json_t *client_names;
    json_t *datasets;
    json_t *streams;
    struct array mixtures; /* for mixture_totals */
    bool hides_datasets;
};

static void add_datasets(struct view *view, const struct catalog *catalog) {
    for (const struct dataset *dataset = catalog_first(catalog); dataset;
         dataset = catalog_next(dataset)) {
        if (dataset_admits(dataset, view->client_names))
            json_array_append_new(view->datasets, dataset_status(dataset));
        else
            view->hides_datasets = true;
    }
}

static void add_stream(struct stream *stream, void *context) {
    struct view *view = context;
    if (stream_hidden_part(stream, view->client_names)) return;
    json_array_append_new(view->streams, stream_status(stream));
    mixture_totals_add(&view->mixtures, stream);
}

static json_t *budget_status(const struct ring_budget *budget) {
    json_t *status = json_object();
    put(&status, "limit", json_integer((json_int_t)budget->limit));
    put(&status, "reserved", json_integer((json_int_t)budget->reserved));
    put(&status, "lent", json_integer((json_int_t)budget->lent));
    return status;
}

/* This covers the datasets that the client may not know of, so that whoever reloads the daemon is
 * not told of a success too soon, or wrongly. */
static const char *last_load_of(const struct catalog *catalog) {
    struct catalog_counts counts = catalog_count(catalog);
    if (counts.loading) return "running";
    return counts.failed ? "failed" : "ok";
}

static json_t *key_status(const router_t *router) {
    struct key_counts counts = router_key_counts(router);
    return json_pack("{sIsI}", "authorized", (json_int_t)counts.authorized, "rejected",
                     (json_int_t)counts.rejected);
}

json_t *status_of(const struct service *service, const struct address *asker) {
    struct view view = {.client_names = router_client_names(service->streams->router, asker),
                        .datasets = json_array(),
                        .streams = json_array()};
    add_datasets(&view, service->catalog);
    streams_each(service->streams, add_stream, &view);

    json_t *status = json_object();
    put(&status, "version", json_string(FEEDERD_VERSION));
    put(&status, "client", json_string(asker->client.text));
    put(&status, "pid", json_integer(getpid()));
    put(&status, "uptime_seconds", json_real(clock_seconds() - service->started_at));
    put(&status, "threads", json_integer(service->streams->settings->threads));
    put(&status, "io_threads", json_integer(service->streams->settings->io_threads));
    put(&status, "simd", json_string(kernels->name));
    put(&status, "ring_memory", budget_status(&service->streams->budget));
    put(&status, "index_memory", json_integer(service->streams->settings->index_memory));
    put(&status, "datasets", view.datasets);
    put(&status, "streams", view.streams);
    put(&status, "mixtures", mixture_totals_take(&view.mixtures));
    put(&status, "reloads", json_integer((json_int_t)service->reloads));
    put(&status, "last_load", json_string(last_load_of(service->catalog)));
    if (service->streams->settings->authorized_keys)
        put(&status, "keys", key_status(service->streams->router));
    /* The message may name any dataset. */
    const char *config_error =
        view.hides_datasets ? "see the daemon's log" : service->config_error.message;
    if (service->config_error.code) put_optional_text(status, "config_error", config_error);
    return status;
}
