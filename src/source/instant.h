/* instant: points in time from numbers, ISO 8601 or a strptime format.
 * Whole and fraction are kept apart because a double cannot order nanosecond timestamps. */
#pragma once
#include <stdint.h>

#include "base/text.h"

/* For a date, whole is seconds since 1970 in UTC. A number keeps its own unit. */
struct instant {
    int64_t whole;
    uint32_t billionths;
};

/* By format if that is not NULL, else as a number (with comma, "1,5" too) or ISO 8601. */
bool instant_parse(struct span text, const char *format, bool comma, struct instant *instant);

static inline bool instant_before(struct instant a, struct instant b) {
    return a.whole != b.whole ? a.whole < b.whole : a.billionths < b.billionths;
}
