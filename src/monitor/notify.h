/* notify: tells systemd how the daemon is doing. Under anything else it does nothing. */
#pragma once
#include "monitor/service.h"

/* All zeros is a daemon that is starting. */
struct notify {
    bool ready;
    double told_at;
};

/* Call a few times a second, from the loop, whose life the watchdog thereby sees. The daemon is
 * ready, or has reloaded, when no dataset is loading. */
void notify_tick(struct notify *notify, const struct service *service);
void notify_reloading(struct notify *notify);
void notify_stopping(void);
