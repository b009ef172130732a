/* log: one escaped line on standard error for each event, with its level as a word or, for
 * the journal, as a priority. Safe on any thread. */
#pragma once
#include "base/text.h"

enum log_level { LOG_ERROR, LOG_WARNING, LOG_INFO, LOG_DEBUG };

extern const char *const log_level_names[]; /* indexed by level, NULL-terminated */

void log_set_level(enum log_level level);
PRINTF(2, 3) void log_write(enum log_level level, const char *format, ...);
