/* timestamp: parses points in time from numbers, from ISO 8601, or by a strptime format.
 * The whole part and the fraction are kept apart, because a double is too coarse to put nanosecond
 * timestamps in order. These functions keep no state, and any thread may call them. */
#pragma once
#include <stdint.h>

#include "base/error.h"

/* The time is whole + billionths / 10^9. So -0.25 has the whole part -1. */
struct timestamp {
    int64_t whole; /* for a date, seconds since 1970 in UTC; a number keeps the file's unit */
    uint32_t billionths;
    bool is_date; /* false if the file had a plain number */
};

/* Parses text by format, which is that of strptime plus Python's %f, and has passed
 * timestamp_check_format. If format is NULL, text is a number or an ISO 8601 date. With
 * decimal_comma, "1,5" is a number too. A date without a zone is in UTC. */
bool timestamp_parse(struct span text, const char *format, bool decimal_comma,
                     struct timestamp *timestamp);

/* Refuses a format that is too long, or with which strptime would ignore a part of the time. */
int timestamp_check_format(const char *format, struct error *err);

static inline bool timestamp_before(struct timestamp a, struct timestamp b) {
    return a.whole != b.whole ? a.whole < b.whole : a.billionths < b.billionths;
}
