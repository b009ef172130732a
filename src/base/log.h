/* log: writes one escaped line to standard error for each event. The line starts with its level as
 * a word or, if standard error is the systemd journal, as a priority. Safe on any thread. */
#pragma once
#include "base/text.h"

/* The most severe comes first. */
enum log_level { LOG_ERROR, LOG_WARNING, LOG_INFO, LOG_DEBUG };

extern const char *const log_level_names[]; /* indexed by level, NULL-terminated */

/* Drops events that are less severe than level from now on. The default is LOG_INFO. */
void log_set_level(enum log_level level);

/* The format needs no newline. A very long line is cut. */
PRINTF(2, 3) void log_write(enum log_level level, const char *format, ...);
