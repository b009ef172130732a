#include "monitor/status.h"

#include <unistd.h>

#include "base/clock.h"

static json_t *dataset_status(const struct dataset *dataset) {
    const struct version *current = dataset->current;
    json_t *older = json_array();
    for (const struct version *version = dataset->older; version; version = version->older)
        json_array_append_new(older, json_string(version->fingerprint));
    json_t *status =
        json_pack("{ssssssss*ss*so}", "name", dataset->name, "kind",
                  (current ? current->kind : dataset->kind)->name, "state", dataset_state(dataset),
                  "progress", dataset->indexer ? dataset->progress : NULL, "error",
                  dataset->error.code ? dataset->error.message : NULL, "older_versions", older);
    if (current)
        json_object_update_new(status,
                               json_pack("{sssOsbsf}", "fingerprint", current->fingerprint, "rows",
                                         json_object_get(current->info, "rows"), "cached",
                                         dataset->cached, "load_seconds", dataset->load_seconds));
    return status;
}

static void add_stream(struct stream *stream, void *list) {
    const struct stream_options *options = &stream->plan.options;
    const struct meter *meter = &stream->meter;
    size_t ready = ring_ready(&stream->ring);
    bool starved =
        stream->planning || (stream->sent < stream->credit && stream->sending < RING_RESERVED);
    json_array_append_new(
        list,
        json_pack("{ss?sssssssIsIsIsIsIsIsfsfsfsIsIss}", "job", options->job, "fingerprint",
                  stream->plan.version->fingerprint, "dataset", stream->plan.version->name, "split",
                  options->split, "rank", (json_int_t)options->rank, "world_size",
                  (json_int_t)options->world_size, "batch_size", (json_int_t)options->batch_size,
                  "epoch", (json_int_t)stream->next_send.epoch, "position",
                  (json_int_t)stream->next_send.position, "samples_sent",
                  (json_int_t)meter->total.samples, "samples_per_second", meter->rates.samples,
                  "trainer_wait_share", meter->rates.trainer_wait_seconds, "ring_wait_share",
                  meter->rates.ring_wait_seconds, "ring_ready", (json_int_t)ready, "ring_slots",
                  (json_int_t)stream->ring.slots, "waiting_for", starved ? "feeder" : "trainer"));
}

json_t *status_of(const struct service *service) {
    json_t *datasets = json_array(), *streams = json_array();
    for (const struct dataset *dataset = NULL; (dataset = catalog_next(service->catalog, dataset));)
        json_array_append_new(datasets, dataset_status(dataset));
    streams_each(service->streams, add_stream, streams);
    const struct ring_budget *budget = &service->streams->budget;
    return json_pack("{sssisfsIsss{sIsIsI}sososIss*}", "version", FEEDERD_VERSION, "pid",
                     (int)getpid(), "uptime_seconds", clock_seconds() - service->started_at,
                     "threads", (json_int_t)service->streams->settings->threads, "simd",
                     kernels->name, "ring_memory", "limit", (json_int_t)budget->limit, "reserved",
                     (json_int_t)budget->reserved, "lent", (json_int_t)budget->lent, "datasets",
                     datasets, "streams", streams, "reloads", (json_int_t)service->reloads,
                     "config_error",
                     service->config_error.code ? service->config_error.message : NULL);
}
