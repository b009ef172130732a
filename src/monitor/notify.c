#include "monitor/notify.h"

#include <systemd/sd-daemon.h>

#include "base/clock.h"

enum { MORE_SECONDS = 30 }; /* asked for again and again, for as long as indexing takes */

static void describe(const struct service *service, char *text, size_t size) {
    struct catalog_counts counts = catalog_count(service->catalog);
    snprintf(text, size, "Serving %zu of %zu datasets to %zu streams", counts.ready, counts.all,
             service->streams->count);
    if (service->config_error.code)
        text_append(text, size, "; reload failed: %s", service->config_error.message);
    for (const struct dataset *dataset = NULL;
         (dataset = catalog_next(service->catalog, dataset));) {
        if (dataset->indexer)
            text_append(text, size, "; %s: %s", dataset->name, dataset->progress);
        else if (dataset->error.code)
            text_append(text, size, "; %s failed to load", dataset->name);
    }
}

void notify_tick(struct notify *notify, const struct service *service) {
    uint64_t watchdog_us = 0;
    bool loading = catalog_count(service->catalog).loading;
    double period =
        sd_watchdog_enabled(false, &watchdog_us) > 0 ? MIN((double)watchdog_us / 4e6, 1) : 1;
    if ((notify->ready || loading) && clock_seconds() - notify->told_at < period) return;
    notify->told_at = clock_seconds();
    char status[400], shown[sizeof status + 16];
    describe(service, status, sizeof status);
    text_escape(shown, sizeof shown, span_of(status)); /* it may have been cut within a character */
    sd_notifyf(false, "STATUS=%s%s", shown, watchdog_us ? "\nWATCHDOG=1" : "");
    if (loading) sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%d", MORE_SECONDS * 1000000);
    if (!loading && !notify->ready) sd_notify(false, "READY=1");
    notify->ready = !loading;
}

void notify_reloading(struct notify *notify) {
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%.0f", clock_seconds() * 1e6);
    *notify = (struct notify){0};
}

void notify_stopping(void) {
    sd_notify(false, "STOPPING=1\nSTATUS=Stopping");
}
