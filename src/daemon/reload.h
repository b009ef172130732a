/* reload: what SIGHUP does. It reads the config, the authorized keys and the data again, and
 * whatever fails leaves things as they were. */
#pragma once
#include "monitor/service.h"

/* Start with the first two set, and zeros. */
struct reload {
    const struct config
        *first; /* of the start: endpoints, threads and folders stay as it has them */
    struct server_settings settings; /* in force; their texts are the first's */
    struct config latest;            /* the last good one since then, if any */
};

void reload_run(struct reload *reload, struct service *service);
void reload_free(struct reload *reload);
