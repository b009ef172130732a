#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

const char *const log_level_names[] = {"error", "warning", "info", "debug", NULL};

static enum log_level threshold = LOG_INFO;

void log_set_level(enum log_level level) {
    threshold = level;
}

void log_write(enum log_level level, const char *format, ...) {
    if (level > threshold) return;
    char raw[2048], line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    text_escape(line, sizeof line, span_of(raw));
    fprintf(stderr, "%s: %s\n", log_level_names[level], line);
}
