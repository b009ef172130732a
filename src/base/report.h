/* report: collects what indexing has to tell the user: its guesses, its warnings and its progress.
 * Any thread may add to a report. */
#pragma once
#include <jansson.h>
#include <pthread.h>

#include "base/log.h"

struct report {
    pthread_mutex_t lock; /* guards the fields below; no other lock is taken while it is held */
    json_t *notes;        /* an array of [level, text], owned by the report */
    json_t *topics;       /* for each topic of report_warn_once so far, its note's index */
    void (*on_progress)(const char *text); /* called with the lock held; may be NULL */
    double last_progress_seconds;          /* clock_seconds at the last call of on_progress */
};

void report_init(struct report *report, void (*on_progress)(const char *text));
void report_free(struct report *report);

/* Adds one escaped line to the notes. Once there are very many, only warnings and errors are kept.
 */
PRINTF(3, 4) void report_note(struct report *report, enum log_level level, const char *format, ...);

/* Adds a warning, unless there has been one on this topic. */
void report_warn_once(struct report *report, const char *topic, const char *format, ...)
    PRINTF(3, 4);

/* Names the current stage, and the fraction of it that is done, from 0 to 1. Such calls are dropped
 * if they come too often. A negative fraction names only the stage, and is never dropped. */
void report_progress(struct report *report, const char *stage, double fraction_done);

/* Logs an array of notes, each after the subject. With to_output, those below warnings go to
 * standard output instead. */
void report_log(const char *subject, const json_t *notes, bool to_output);

/* A JSON string of text that is to be part of a later note, and need not be valid UTF-8. */
json_t *report_string(const char *raw);
