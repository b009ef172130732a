#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_BYTES = 2048 };

const char *const log_level_names[] = {"error", "warning", "info", "debug", NULL};

static _Atomic enum log_level threshold = LOG_INFO;

void log_set_level(enum log_level level) {
    threshold = level;
}

/* systemd puts the device and inode of its stream in JOURNAL_STREAM. The variable is inherited even
 * where standard error has been redirected, so its presence alone is not enough. */
static bool stderr_is_journal(void) {
    const char *journal_id = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!journal_id || fstat(STDERR_FILENO, &status) < 0) return false;
    char stderr_id[48];
    snprintf(stderr_id, sizeof stderr_id, "%lu:%lu", (unsigned long)status.st_dev,
             (unsigned long)status.st_ino);
    return strcmp(stderr_id, journal_id) == 0;
}

void log_write(enum log_level level, const char *format, ...) {
    static const int syslog_priorities[] = {
        [LOG_ERROR] = 3, [LOG_WARNING] = 4, [LOG_INFO] = 6, [LOG_DEBUG] = 7};
    if (level > threshold) return;
    char raw[LINE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);

    char line[LINE_BYTES];
    text_escape(line, sizeof line, span_of(raw));
    if (stderr_is_journal())
        fprintf(stderr, "<%d>%s\n", syslog_priorities[level], line);
    else
        fprintf(stderr, "%s: %s\n", log_level_names[level], line);
}
