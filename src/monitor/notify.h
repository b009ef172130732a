/* notify: tells systemd how the daemon is doing, through sd_notify. Outside systemd that does
 * nothing. Loop thread only. */
#pragma once
#include "monitor/service.h"

/* A zeroed struct stands for a daemon that is starting. */
struct notify {
    bool ready;     /* systemd has been told so */
    double sent_at; /* the clock_seconds of the last status */
};

/* Sends the status and feeds the watchdog. Once no dataset is loading, it reports that the start or
 * the reload is complete. Call it a few times a second from the loop, so that the watchdog notices
 * if the loop hangs. */
void notify_tick(struct notify *notify, const struct service *service);

/* Call these when a reload or a stop begins. */
void notify_reloading(struct notify *notify);
void notify_stopping(void);
