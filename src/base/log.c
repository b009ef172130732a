#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const log_level_names[] = {"error", "warning", "info", "debug", NULL};

static _Atomic enum log_level threshold = LOG_INFO;

void log_set_level(enum log_level level) {
    threshold = level;
}

/* systemd names its stream, so that one that was redirected since can be told from it. */
static bool goes_to_journal(void) {
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat status;
    char own[48];
    if (!journal || fstat(STDERR_FILENO, &status) < 0) return false;
    snprintf(own, sizeof own, "%lu:%lu", (unsigned long)status.st_dev,
             (unsigned long)status.st_ino);
    return strcmp(own, journal) == 0;
}

void log_write(enum log_level level, const char *format, ...) {
    if (level > threshold) return;
    char raw[2048], line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    text_escape(line, sizeof line, span_of(raw));
    static const int priorities[] = {
        [LOG_ERROR] = 3, [LOG_WARNING] = 4, [LOG_INFO] = 6, [LOG_DEBUG] = 7};
    if (goes_to_journal())
        fprintf(stderr, "<%d>%s\n", priorities[level], line);
    else
        fprintf(stderr, "%s: %s\n", log_level_names[level], line);
}
