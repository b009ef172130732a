/* reload: what SIGHUP does. It reads the config, the authorized keys and the data again. Whatever
 * fails stays as it was. Loop thread only. */
#pragma once
#include "monitor/service.h"

struct reload {
    /* The config that the daemon started with, which its endpoints, threads and cache keep to. */
    const struct config *initial;
    struct config latest; /* the last one that a reload has read without error; zeros if none */
    /* The settings in force: those of initial, with the limits and times of latest. */
    struct server_settings settings;
};

/* initial must outlive the reload. */
void reload_init(struct reload *reload, const struct config *initial);

/* Returns once the datasets have begun to load. A failure goes to the log, and to the service's
 * config_error. */
void reload_run(struct reload *reload, struct service *service);

void reload_free(struct reload *reload);
