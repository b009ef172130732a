/* timestamp: points in time from numbers, ISO 8601 or a strptime format, with Python's %f.
 * Whole and fraction are kept apart because a double cannot order nanosecond timestamps. */
#pragma once
#include <stdint.h>

#include "base/error.h"

/* For a date, whole is seconds since 1970 in UTC. A number keeps its own unit. */
struct timestamp {
    int64_t whole;
    uint32_t billionths;
    bool is_date;
};

/* By format if that is not NULL, else as a number (with comma, "1,5" too) or ISO 8601. */
bool timestamp_parse(struct span text, const char *format, bool comma, struct timestamp *timestamp);

/* Refuses a format with which strptime would silently drop a part of the time. */
int timestamp_check_format(const char *format, struct error *err);

static inline bool timestamp_before(struct timestamp a, struct timestamp b) {
    return a.whole != b.whole ? a.whole < b.whole : a.billionths < b.billionths;
}
