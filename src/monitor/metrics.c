#include "monitor/metrics.h"

#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "wire/message.h"

/* jemalloc's, in the builds that have it. */
__attribute__((weak)) int mallctl(const char *name, void *value, size_t *size, void *new_value,
                                  size_t new_size);

static void head(FILE *out, const char *name, const char *help) {
    size_t length = strlen(name);
    fprintf(out, "# HELP feederd_%s %s\n# TYPE feederd_%s %s\n", name, help, name,
            length > 6 && strcmp(name + length - 6, "_total") == 0 ? "counter" : "gauge");
}

/* labels is names and values in turn, and ends with NULL. */
static void sample(FILE *out, const char *name, const char *const *labels, double value) {
    fprintf(out, "feederd_%s", name);
    for (const char *const *label = labels; label && *label; label += 2) {
        fprintf(out, "%c%s=\"", label == labels ? '{' : ',', *label);
        for (const char *c = label[1]; *c; c++) /* no name has a control character */
            fprintf(out, strchr("\"\\", *c) ? "\\%c" : "%c", *c);
        fputs(label[2] ? "\"" : "\"}", out);
    }
    fprintf(out, " %.15g\n", value);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void lone(FILE *out, const char *name, const char *help, double value) {
    head(out, name, help);
    sample(out, name, NULL, value);
}

struct family {
    const char *name, *help;
};

enum { DATASET_FIGURES = 7, SPLIT_FIGURES = 7 };

static const struct family dataset_families[DATASET_FIGURES] = {
    {"dataset_ready", "1 if the dataset is being served."},
    {"dataset_loading", "1 while its files are being indexed or its cache is being checked."},
    {"dataset_load_failed",
     "1 if its last load failed, whether or not an earlier one is still served."},
    {"dataset_versions", "Versions of it that are open."},
    {"index_seconds", "Time that its last successful load took."},
    {"loads_total", "Loads that have ended."},
    {"load_failures_total", "Loads that have failed."},
};

static double dataset_figure(const struct dataset *dataset, size_t figure) {
    double versions = dataset->current != NULL;
    for (const struct version *version = dataset->older; version; version = version->older)
        versions++;
    const double figures[DATASET_FIGURES] = {
        dataset->current != NULL, dataset->indexer != NULL, dataset->error.code != 0,     versions,
        dataset->load_seconds,    (double)dataset->loads,   (double)dataset->failed_loads};
    return figures[figure];
}

static const struct family split_families[SPLIT_FIGURES] = {
    {"samples_total", "Real rows sent."},
    {"sent_bytes_total", "Bytes of batches sent."},
    {"trainer_wait_seconds_total", "Time that trainers waited for batches, as they report it."},
    {"ring_wait_seconds_total", "Time that full rings waited for their trainers."},
    {"streams", "Open streams."},
    {"ring_slots", "Slots that their rings hold."},
    {"ring_ready_slots", "Slots that are filled and not yet sent."},
};

static void count_stream(struct stream *stream, void *context) {
    (void)context;
    struct census *census = &stream->plan.version->dataset->censuses[stream->plan.kind_plan.split];
    census->streams++;
    census->slots += (double)stream->ring.slots;
    census->ready_slots += (double)ring_ready(&stream->ring);
}

static void write_split(FILE *out, size_t figure, const struct dataset *dataset, enum split split) {
    const struct stream_totals *totals = &dataset->totals[split];
    const struct census *census = &dataset->censuses[split];
    const double figures[SPLIT_FIGURES] = {
        totals->samples, totals->bytes, totals->trainer_wait_seconds, totals->ring_wait_seconds,
        census->streams, census->slots, census->ready_slots};
    const json_t *rows = dataset->current ? json_object_get(dataset->current->info, "rows") : NULL;
    if (split == SPLIT_TRAIN || totals->samples > 0 || json_object_get(rows, split_names[split]))
        sample(out, split_families[figure].name,
               LABELS("dataset", dataset->name, "split", split_names[split]), figures[figure]);
}

static void write_datasets(FILE *out, const struct service *service) {
    struct dataset *dataset = NULL;
    while ((dataset = catalog_next(service->catalog, dataset)))
        memset(dataset->censuses, 0, sizeof dataset->censuses);
    streams_each(service->streams, count_stream, NULL);
    for (size_t i = 0; i < DATASET_FIGURES; i++) {
        head(out, dataset_families[i].name, dataset_families[i].help);
        while ((dataset = catalog_next(service->catalog, dataset)))
            sample(out, dataset_families[i].name, LABELS("dataset", dataset->name),
                   dataset_figure(dataset, i));
    }
    for (size_t i = 0; i < SPLIT_FIGURES; i++) {
        head(out, split_families[i].name, split_families[i].help);
        while ((dataset = catalog_next(service->catalog, dataset)))
            for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
                write_split(out, i, dataset, split);
    }
}

static void write_errors(FILE *out, const router_t *router) {
    head(out, "errors_total",
         "Requests and connections that were refused, by the protocol's code.");
    for (const struct wire_error *error = wire_errors; error->name; error++)
        if (error->code != -EAGAIN)
            sample(out, "errors_total", LABELS("code", error->name),
                   (double)router_refusals(router, error));
}

static void write_allocator(FILE *out) {
    static const char *const figures[] = {"allocated", "active", "metadata",
                                          "resident",  "mapped", "retained"};
    uint64_t epoch = 1; /* writing any brings the figures up to date */
    if (!mallctl || mallctl("epoch", NULL, NULL, &epoch, sizeof epoch) != 0) return;
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        char own[32], name[48], help[64];
        size_t bytes, size = sizeof bytes;
        snprintf(own, sizeof own, "stats.%s", figures[i]);
        snprintf(name, sizeof name, "jemalloc_%s_bytes", figures[i]);
        snprintf(help, sizeof help, "jemalloc's %s.", own);
        if (mallctl(own, &bytes, &size, NULL, 0) == 0) lone(out, name, help, (double)bytes);
    }
}

void metrics_write(FILE *out, const struct service *service) {
    const struct streams *streams = service->streams;
    head(out, "build_info", "Always 1.");
    sample(out, "build_info", LABELS("version", FEEDERD_VERSION, "simd", kernels->name), 1);
    lone(out, "uptime_seconds", "Time since the daemon started.",
         clock_seconds() - service->started_at);
    lone(out, "threads", "Workers that fill batches.", (double)streams->settings->threads);
    lone(out, "max_streams", "The limit on open streams.", (double)streams->settings->max_streams);
    lone(out, "ring_memory_limit_bytes", "ring_memory.", (double)streams->budget.limit);
    lone(out, "ring_memory_reserved_bytes", "The part that streams have reserved.",
         (double)streams->budget.reserved);
    lone(out, "ring_memory_lent_bytes", "The part that they have borrowed.",
         (double)streams->budget.lent);
    lone(out, "reloads_total", "Reloads that were asked for.", (double)service->reloads);
    lone(out, "config_failed", "1 if the last reload could not use all of the config and the keys.",
         service->config_error.code != 0);
    write_datasets(out, service);
    write_errors(out, streams->router);
    write_allocator(out);
}
