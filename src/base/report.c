#include "base/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

enum { NOTE_LIMIT = 1000 };

void report_init(struct report *report, void (*on_progress)(const char *text)) {
    *report = (struct report){.notes = json_array(), .on_progress = on_progress};
    pthread_mutex_init(&report->lock, NULL);
}

void report_free(struct report *report) {
    json_decref(report->notes);
    pthread_mutex_destroy(&report->lock);
}

void report_note(struct report *report, enum log_level level, const char *format, ...) {
    char raw[1200], text[1200];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    text_escape(text, sizeof text, span_of(raw));
    pthread_mutex_lock(&report->lock);
    if (level <= LOG_WARNING || json_array_size(report->notes) < NOTE_LIMIT)
        json_array_append_new(report->notes, json_pack("[is]", (int)level, text));
    pthread_mutex_unlock(&report->lock);
}

void report_progress(struct report *report, const char *stage, double share) {
    double now = clock_seconds();
    pthread_mutex_lock(&report->lock);
    if (report->on_progress && (share < 0 || now - report->progress_at >= 0.1)) {
        char text[128];
        snprintf(text, sizeof text, share < 0 ? "%s" : "%s %.0f%%", stage, 100 * share);
        report->on_progress(text);
        report->progress_at = now;
    }
    pthread_mutex_unlock(&report->lock);
}
