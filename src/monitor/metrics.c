#include "monitor/metrics.h"

#include <string.h>

#include "base/clock.h"
#include "stream/flow.h"
#include "wire/message.h"

/* To add a metric, add a row to the table in daemon_metric, dataset_metric or split_metric, and
 * describe it in docs/monitoring.md. Each of those functions returns one row of its table. A table
 * ends with a row whose name is NULL. */
struct metric {
    const char *name; /* without "feederd_"; a counter if it ends in "_total", else a gauge */
    double value;
    const char *help;
};

/* Metrics without labels. */
static struct metric daemon_metric(const struct service *service, size_t row) {
    const struct server_settings *settings = service->streams->settings;
    const struct ring_budget *budget = &service->streams->budget;
    const struct metric table[] = {
        {"uptime_seconds", clock_seconds() - service->started_at, "Time since the daemon started."},
        {"threads", (double)settings->threads, "Workers that fill batches."},
        {"max_streams", (double)settings->max_streams, "The limit on open streams."},
        {"ring_memory_limit_bytes", (double)budget->limit, "ring_memory."},
        {"ring_memory_reserved_bytes", (double)budget->reserved,
         "The part that streams have reserved."},
        {"ring_memory_lent_bytes", (double)budget->lent, "The part that they have borrowed."},
        {"reloads_total", (double)service->reloads, "Reloads that were asked for."},
        {"config_failed", service->config_error.code != 0,
         "1 if the last reload could not use all of the config and the keys."},
        {0},
    };
    return table[row];
}

static size_t count_versions(const struct dataset *dataset) {
    size_t count = dataset->current ? 1 : 0;
    for (const struct version *version = dataset->older; version; version = version->older) count++;
    return count;
}

/* Metrics with the label "dataset". */
static struct metric dataset_metric(const struct dataset *dataset, size_t row) {
    const struct metric table[] = {
        {"dataset_ready", dataset->current != NULL, "1 if the dataset is being served."},
        {"dataset_loading", dataset_is_loading(dataset),
         "1 while its files are being indexed or its cache is being checked."},
        {"dataset_load_failed", dataset->error.code != 0,
         "1 if its last load failed, whether or not an earlier one is still served."},
        {"dataset_versions", (double)count_versions(dataset), "Versions of it that are open."},
        {"index_seconds", dataset->load_seconds, "Time that its last successful load took."},
        {"loads_total", (double)dataset->loads, "Loads that have ended."},
        {"load_failures_total", (double)dataset->failed_loads, "Loads that have failed."},
        {0},
    };
    return table[row];
}

/* Metrics with the labels "dataset" and "split". */
static struct metric split_metric(const struct dataset *dataset, enum split split, size_t row) {
    const struct stream_totals *totals = &dataset->totals[split];
    const struct stream_counts *counts = &dataset->counts[split];
    const struct metric table[] = {
        {"samples_total", totals->samples, "Real rows sent."},
        {"sent_bytes_total", totals->bytes, "Bytes of batches sent."},
        {"trainer_wait_seconds_total", totals->trainer_wait_seconds,
         "Time that trainers waited for batches, as they report it."},
        {"ring_wait_seconds_total", totals->ring_wait_seconds,
         "Time that full rings waited for their trainers."},
        {"disk_wait_seconds_total", totals->disk_wait_seconds,
         "Time that workers spent on reading indexes from the disk."},
        {"disk_read_bytes_total", totals->disk_bytes, "Bytes that they read."},
        {"streams", (double)counts->streams, "Open streams."},
        {"ring_slots", (double)counts->slots, "Slots that their rings hold."},
        {"ring_ready_slots", (double)counts->ready_slots,
         "Slots that are filled and not yet sent."},
        {0},
    };
    return table[row];
}

struct label {
    const char *name;
    const char *value;
};

/* The two lines that come before a metric's samples. */
static void write_heading(FILE *out, struct metric metric) {
    const char *last_word = strrchr(metric.name, '_');
    bool counter = last_word && strcmp(last_word, "_total") == 0;
    fprintf(out, "# HELP feederd_%s %s\n", metric.name, metric.help);
    fprintf(out, "# TYPE feederd_%s %s\n", metric.name, counter ? "counter" : "gauge");
}

/* Newlines need no escaping here, since a dataset's name cannot have a control character. */
static void write_label(FILE *out, struct label label) {
    fprintf(out, "%s=\"", label.name);
    for (const char *c = label.value; *c; c++) {
        if (*c == '"' || *c == '\\') fputc('\\', out);
        fputc(*c, out);
    }
    fputc('"', out);
}

static void write_sample(FILE *out, struct metric metric, const struct label *labels,
                         size_t label_count) {
    fprintf(out, "feederd_%s", metric.name);
    for (size_t i = 0; i < label_count; i++) {
        fputc(i == 0 ? '{' : ',', out);
        write_label(out, labels[i]);
    }
    if (label_count) fputc('}', out);
    fprintf(out, " %.15g\n", metric.value);
}

static void write_build_info(FILE *out) {
    struct metric metric = {"build_info", 1, "Always 1."};
    struct label labels[] = {{"version", FEEDERD_VERSION}, {"simd", kernels->name}};
    write_heading(out, metric);
    write_sample(out, metric, labels, COUNT_OF(labels));
}

static void write_daemon_metrics(FILE *out, const struct service *service) {
    for (size_t row = 0;; row++) {
        struct metric metric = daemon_metric(service, row);
        if (!metric.name) return;
        write_heading(out, metric);
        write_sample(out, metric, NULL, 0);
    }
}

/* For reading a row's name and help, which are the same for every dataset. */
static const struct dataset blank_dataset;

static void write_dataset_metrics(FILE *out, const struct catalog *catalog) {
    for (size_t row = 0;; row++) {
        struct metric heading = dataset_metric(&blank_dataset, row);
        if (!heading.name) return;
        write_heading(out, heading);
        for (const struct dataset *dataset = catalog_first(catalog); dataset;
             dataset = catalog_next(dataset)) {
            struct label label = {"dataset", dataset->name};
            write_sample(out, dataset_metric(dataset, row), &label, 1);
        }
    }
}

static void count_stream(struct stream *stream, void *context) {
    (void)context;
    const struct plan *plan = &stream->plan;
    size_t ready_slots = flow_ready_slots(stream);
    for (size_t i = 0; i < plan->part_count; i++) {
        if (!stream->meter.parts[i].is_in_use) continue;
        struct stream_counts *counts = &plan->parts[i].version->dataset->counts[plan->split];
        counts->streams++;
        counts->slots += stream->ring.slots;
        counts->ready_slots += ready_slots;
    }
}

static void count_streams(const struct service *service) {
    for (struct dataset *dataset = catalog_first(service->catalog); dataset;
         dataset = catalog_next(dataset))
        memset(dataset->counts, 0, sizeof dataset->counts);
    streams_each(service->streams, count_stream, NULL);
}

/* train is always reported. Another split is if the dataset has it, or has ever served it. */
static bool is_reported(const struct dataset *dataset, enum split split) {
    if (split == SPLIT_TRAIN || dataset->totals[split].samples > 0) return true;
    if (!dataset->current) return false;
    const json_t *rows = json_object_get(dataset->current->info, "rows");
    return json_object_get(rows, split_names[split]) != NULL;
}

static void write_split_samples(FILE *out, const struct dataset *dataset, size_t row) {
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        if (!is_reported(dataset, split)) continue;
        struct label labels[] = {{"dataset", dataset->name}, {"split", split_names[split]}};
        write_sample(out, split_metric(dataset, split, row), labels, COUNT_OF(labels));
    }
}

static void write_split_metrics(FILE *out, const struct service *service) {
    count_streams(service);
    for (size_t row = 0;; row++) {
        struct metric heading = split_metric(&blank_dataset, SPLIT_TRAIN, row);
        if (!heading.name) return;
        write_heading(out, heading);
        for (const struct dataset *dataset = catalog_first(service->catalog); dataset;
             dataset = catalog_next(dataset))
            write_split_samples(out, dataset, row);
    }
}

static void write_error_counts(FILE *out, const router_t *router) {
    struct metric metric = {
        .name = "errors_total",
        .help = "Requests and connections that were refused, by the protocol's code.",
    };
    write_heading(out, metric);
    for (const struct wire_error *error = wire_errors; error->name; error++) {
        if (error->code == -EAGAIN) continue; /* "loading" only tells a client to wait */
        struct label label = {"code", error->name};
        metric.value = (double)router_refusals(router, error);
        write_sample(out, metric, &label, 1);
    }
}

/* jemalloc's control function. It is NULL in a build without jemalloc. */
__attribute__((weak)) int mallctl(const char *name, void *value, size_t *size, void *new_value,
                                  size_t new_size);

static void write_jemalloc_statistic(FILE *out, const char *statistic) {
    char key[32];
    size_t bytes;
    size_t size = sizeof bytes;
    snprintf(key, sizeof key, "stats.%s", statistic);
    if (mallctl(key, &bytes, &size, NULL, 0) != 0) return;

    char name[48];
    char help[64];
    snprintf(name, sizeof name, "jemalloc_%s_bytes", statistic);
    snprintf(help, sizeof help, "jemalloc's %s.", key);
    struct metric metric = {name, (double)bytes, help};
    write_heading(out, metric);
    write_sample(out, metric, NULL, 0);
}

static void write_jemalloc_metrics(FILE *out) {
    static const char *const statistics[] = {"allocated", "active", "metadata",
                                             "resident",  "mapped", "retained"};
    uint64_t epoch = 1; /* writing any value to "epoch" brings the statistics up to date */
    if (!mallctl || mallctl("epoch", NULL, NULL, &epoch, sizeof epoch) != 0) return;
    for (size_t i = 0; i < COUNT_OF(statistics); i++) write_jemalloc_statistic(out, statistics[i]);
}

void metrics_write(FILE *out, const struct service *service) {
    write_build_info(out);
    write_daemon_metrics(out, service);
    write_dataset_metrics(out, service->catalog);
    write_split_metrics(out, service);
    write_error_counts(out, service->streams->router);
    write_jemalloc_metrics(out);
}
