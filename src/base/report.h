/* report: what indexing has to tell the user: its guesses, its warnings and how far it is. */
#pragma once
#include <jansson.h>
#include <pthread.h>

#include "base/log.h"

struct report {
    pthread_mutex_t lock;                  /* guards the fields below, and is taken last */
    json_t *notes;                         /* an array of [level, text] */
    void (*on_progress)(const char *text); /* may be NULL */
    double progress_at;
};

void report_init(struct report *report, void (*on_progress)(const char *text));
void report_free(struct report *report);

PRINTF(3, 4) void report_note(struct report *report, enum log_level level, const char *format, ...);

/* Names the current stage. With a share from 0 to 1, calls that come too often are dropped; pass a
 * negative share for a stage that has none. */
void report_progress(struct report *report, const char *stage, double share);
