#include "daemon/status.h"

#include <unistd.h>

#include "base/clock.h"
#include "wire/message.h"

static json_t *dataset_status(const struct dataset *dataset) {
    static const char *const states[] = {"loading", "ready", "failed"};
    json_t *status = json_pack("{ssssss}", "name", dataset->name, "kind", dataset->kind->name,
                               "state", states[dataset->state]);
    if (dataset->state == DATASET_LOADING)
        json_object_set_new(status, "progress", json_string(dataset->progress));
    if (dataset->state == DATASET_FAILED)
        json_object_set_new(status, "error", json_string(dataset->error.message));
    if (dataset->state == DATASET_READY)
        json_object_update_new(
            status, json_pack("{sssOsbsf}", "fingerprint", wire_text(dataset->info, "fingerprint"),
                              "rows", json_object_get(dataset->info, "rows"), "cached",
                              dataset->cached, "load_seconds", dataset->load_seconds));
    return status;
}

static void add_stream(struct stream *stream, void *list) {
    const struct stream_options *options = &stream->plan.options;
    size_t ready = ring_ready(&stream->ring);
    bool starved =
        stream->planning || (stream->sent < stream->credit && stream->sending < RING_RESERVED);
    json_array_append_new(
        list,
        json_pack("{sssssIsIsIsIsIsIsfsIsIss}", "dataset", stream->plan.dataset->name, "split",
                  options->split, "rank", (json_int_t)options->rank, "world_size",
                  (json_int_t)options->world_size, "batch_size", (json_int_t)options->batch_size,
                  "epoch", (json_int_t)stream->next_send.epoch, "position",
                  (json_int_t)stream->next_send.position, "samples_sent",
                  (json_int_t)stream->rows_sent, "samples_per_second", stream->rows_per_second,
                  "ring_ready", (json_int_t)ready, "ring_slots", (json_int_t)stream->ring.slots,
                  "waiting_for", starved ? "feeder" : "trainer"));
}

json_t *status_of(const struct service *service) {
    json_t *datasets = json_array(), *streams = json_array();
    for (size_t i = 0; i < service->catalog->count; i++)
        json_array_append_new(datasets, dataset_status(&service->catalog->datasets[i]));
    streams_each(service->streams, add_stream, streams);
    const struct ring_budget *budget = &service->streams->budget;
    return json_pack("{sssisfsIsss{sIsIsI}soso}", "version", FEEDERD_VERSION, "pid", (int)getpid(),
                     "uptime_seconds", clock_seconds() - service->started_at, "threads",
                     (json_int_t)service->streams->keys->threads, "simd", kernels->name,
                     "ring_memory", "limit", (json_int_t)budget->limit, "reserved",
                     (json_int_t)budget->reserved, "lent", (json_int_t)budget->lent, "datasets",
                     datasets, "streams", streams);
}
