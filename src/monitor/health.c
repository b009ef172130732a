#include "monitor/health.h"

static bool is_starting(const struct service *service) {
    return !service->has_started && catalog_count(service->catalog).loading > 0;
}

void health_note_start(struct service *service) {
    if (catalog_count(service->catalog).loading == 0) service->has_started = true;
}

static void write_unserved(FILE *out, const struct catalog *catalog) {
    for (const struct dataset *dataset = catalog_first(catalog); dataset;
         dataset = catalog_next(dataset))
        if (!dataset->current) fprintf(out, "%s: %s\n", dataset->name, dataset_state(dataset));
}

bool health_write_serving(FILE *out, const struct service *service) {
    bool serving = catalog_count(service->catalog).ready > 0;
    fputs(serving ? "ok\n" : "no dataset is ready\n", out);
    write_unserved(out, service->catalog);
    return serving;
}

bool health_write_ready(FILE *out, const struct service *service) {
    if (!is_starting(service)) return health_write_serving(out, service);
    fputs("starting\n", out);
    write_unserved(out, service->catalog);
    return false;
}

bool health_write_dataset(FILE *out, const struct service *service, const char *name) {
    for (const struct dataset *dataset = catalog_first(service->catalog); dataset;
         dataset = catalog_next(dataset)) {
        if (strcmp(dataset->name, name) != 0) continue;
        fprintf(out, "%s\n", dataset_state(dataset));
        return dataset->current != NULL;
    }
    fputs("unknown dataset\n", out);
    return false;
}
