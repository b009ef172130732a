#include "base/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

enum {
    NOTE_LIMIT = 1000, /* past this many notes, only warnings and errors are added */
    NOTE_BYTES = 1200,
};

#define PROGRESS_INTERVAL_SECONDS 0.1

void report_init(struct report *report, void (*on_progress)(const char *text)) {
    *report =
        (struct report){.notes = json_array(), .topics = json_object(), .on_progress = on_progress};
    pthread_mutex_init(&report->lock, NULL);
}

void report_free(struct report *report) {
    json_decref(report->notes);
    json_decref(report->topics);
    pthread_mutex_destroy(&report->lock);
}

/* topic is NULL for a note that may come any number of times. */
static void add_note(struct report *report, enum log_level level, const char *topic,
                     const char *format, va_list args) {
    char raw[NOTE_BYTES];
    vsnprintf(raw, sizeof raw, format, args);
    char text[NOTE_BYTES];
    text_escape(text, sizeof text, span_of(raw));
    pthread_mutex_lock(&report->lock);
    size_t count = json_array_size(report->notes);
    if (topic) json_object_set_new(report->topics, topic, json_integer((json_int_t)count));
    if (level <= LOG_WARNING || count < NOTE_LIMIT)
        json_array_append_new(report->notes, json_pack("[is]", (int)level, text));
    pthread_mutex_unlock(&report->lock);
}

void report_note(struct report *report, enum log_level level, const char *format, ...) {
    va_list args;
    va_start(args, format);
    add_note(report, level, NULL, format, args);
    va_end(args);
}

void report_warn_once(struct report *report, const char *topic, const char *format, ...) {
    pthread_mutex_lock(&report->lock);
    bool is_new = !json_object_get(report->topics, topic);
    if (is_new) json_object_set_new(report->topics, topic, json_true());
    pthread_mutex_unlock(&report->lock);
    if (!is_new) return;
    va_list args;
    va_start(args, format);
    add_note(report, LOG_WARNING, topic, format, args);
    va_end(args);
}

void report_progress(struct report *report, const char *stage, double fraction_done) {
    bool stage_only = fraction_done < 0;
    double now = clock_seconds();
    pthread_mutex_lock(&report->lock);
    bool due = stage_only || now - report->last_progress_seconds >= PROGRESS_INTERVAL_SECONDS;
    if (report->on_progress && due) {
        char text[128];
        snprintf(text, sizeof text, "%s", stage);
        if (!stage_only) text_append(text, sizeof text, " %.0f%%", 100 * fraction_done);
        report->on_progress(text);
        report->last_progress_seconds = now;
    }
    pthread_mutex_unlock(&report->lock);
}

void report_log(const char *subject, const json_t *notes, bool to_output) {
    size_t i;
    json_t *note;
    json_array_foreach (notes, i, note) {
        enum log_level level = (enum log_level)json_integer_value(json_array_get(note, 0));
        const char *text = json_string_value(json_array_get(note, 1));
        if (to_output && level >= LOG_INFO)
            printf("  %s\n", text);
        else
            log_write(level, "%s: %s", subject, text);
    }
}

json_t *report_string(const char *raw) {
    if (text_valid(span_of(raw))) return json_string_nocheck(raw);
    char text[NOTE_BYTES];
    text_escape(text, sizeof text, span_of(raw));
    return json_string(text);
}
