#include "monitor/notify.h"

#include <systemd/sd-daemon.h>

#include "base/clock.h"

enum {
    MICROSECONDS = 1000000, /* in a second */
    /* While a dataset loads, each status asks systemd to wait this much longer. */
    EXTRA_WAIT_SECONDS = 30,
    STATUS_SECONDS = 1,    /* between two statuses, unless the watchdog needs them sooner */
    PINGS_PER_TIMEOUT = 4, /* of the watchdog */
};

/* The line that "systemctl status" shows. */
static void describe(const struct service *service, char *text, size_t size) {
    struct catalog_counts counts = catalog_count(service->catalog);
    snprintf(text, size, "Serving %zu of %zu datasets to %zu streams", counts.ready, counts.all,
             service->streams->count);
    if (service->config_error.code)
        text_append(text, size, "; reload failed: %s", service->config_error.message);
    for (const struct dataset *dataset = catalog_first(service->catalog); dataset;
         dataset = catalog_next(dataset)) {
        if (dataset_is_loading(dataset))
            text_append(text, size, "; %s: %s", dataset->name, dataset->progress);
        else if (dataset->error.code)
            text_append(text, size, "; %s failed to load", dataset->name);
    }
}

static void send_status(const struct service *service, bool watchdog) {
    char status[400];
    char escaped[sizeof status + 16];
    describe(service, status, sizeof status);
    text_escape(escaped, sizeof escaped, span_of(status)); /* it may be cut within a character */
    sd_notifyf(false, "STATUS=%s%s", escaped, watchdog ? "\nWATCHDOG=1" : "");
}

void notify_tick(struct notify *notify, const struct service *service) {
    uint64_t watchdog_us = 0;
    bool watchdog = sd_watchdog_enabled(false, &watchdog_us) > 0;
    double period = STATUS_SECONDS;
    if (watchdog) period = MIN(period, (double)watchdog_us / MICROSECONDS / PINGS_PER_TIMEOUT);

    bool loading = catalog_count(service->catalog).loading > 0;
    bool became_ready = !loading && !notify->ready;
    double now = clock_seconds();
    if (!became_ready && now - notify->sent_at < period) return;

    send_status(service, watchdog);
    if (loading) sd_notifyf(false, "EXTEND_TIMEOUT_USEC=%d", EXTRA_WAIT_SECONDS * MICROSECONDS);
    if (became_ready) sd_notify(false, "READY=1");
    notify->sent_at = now;
    notify->ready = !loading;
}

void notify_reloading(struct notify *notify) {
    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%.0f", clock_seconds() * MICROSECONDS);
    *notify = (struct notify){0};
}

void notify_stopping(void) {
    sd_notify(false, "STOPPING=1\nSTATUS=Stopping");
}
