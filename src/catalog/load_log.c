#include "catalog/load_log.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

/* One line that rewrites itself on a terminal, and a line every few seconds anywhere else. */
static void show_progress(const struct dataset *dataset, bool in_place) {
    static double shown_at;
    double now = clock_seconds();
    if (in_place) {
        fprintf(stderr, "\r\033[K%s: %s\r", dataset->name, dataset->progress);
    } else if (now - MAX(shown_at, dataset->started_at) >= (shown_at > 0 ? 5 : 1)) {
        log_write(LOG_INFO, "%s: %s", dataset->name, dataset->progress);
        shown_at = now;
    }
}

static void show_notes(const struct dataset *dataset, bool to_output) {
    report_log(dataset->name, json_object_get(store_meta(dataset->current->store), "notes"),
               to_output);
}

static const char *origin(const struct dataset *dataset) {
    if (dataset->cached) return "read from the cache";
    return dataset->kind ? "indexed" : "copied and checked";
}

void load_log_write(const struct dataset *dataset) {
    if (dataset->indexer) {
        show_progress(dataset, false);
    } else if (dataset->is_stale) {
        log_write(LOG_WARNING, "%s: %s", dataset->name, dataset->error.message);
    } else if (dataset->error.code) {
        log_write(LOG_ERROR, "%s: %s%s", dataset->name,
                  dataset->current ? "reload failed, so the data stays as before: " : "",
                  dataset->error.message);
    } else {
        show_notes(dataset, false);
        log_write(LOG_INFO, "%s: ready, %s in %.2f s; rows %s; fingerprint %s", dataset->name,
                  origin(dataset), dataset->load_seconds,
                  options_show(json_object_get(dataset->current->info, "rows")).text,
                  dataset->current->fingerprint);
    }
}

void load_log_print(const struct dataset *dataset) {
    bool terminal = isatty(STDERR_FILENO);
    if (dataset->indexer) {
        show_progress(dataset, terminal);
        return;
    }
    if (terminal) fputs("\033[K", stderr);
    if (dataset->error.code) {
        load_log_write(dataset);
        return;
    }
    if (dataset->built_shard) {
        printf("%s: this shard is done, after %.2f s\n", dataset->name, dataset->load_seconds);
    } else {
        bool is_published = json_object_get(dataset->shared->index_flags, "publish");
        printf("%s: %s%s in %.2f s\n", dataset->name, origin(dataset),
               is_published ? " and published" : "", dataset->load_seconds);
        show_notes(dataset, true);
        options_print_values(stdout, "  ", dataset->current->info);
    }
    fflush(stdout);
}
