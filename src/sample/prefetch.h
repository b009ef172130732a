/* prefetch: hides the cache misses of a loop that reads rows from random places in memory. While it
 * copies row i, such a loop asks for row i + PREFETCH_AHEAD. */
#pragma once
#include "base/array.h"

enum {
    PREFETCH_AHEAD = 32, /* in rows */
    CACHE_LINE_BYTES = 64,
    /* Further into a row than this, the CPU notices the sequential reads and prefetches itself. */
    PREFETCH_LIMIT_BYTES = 8 * CACHE_LINE_BYTES,
};

/* Asks for the cache lines at the start of a row of size bytes. */
static inline void prefetch_row(const void *row, size_t size) {
    const char *end = (const char *)row + MIN(size, PREFETCH_LIMIT_BYTES);
    const char *first_line = (const char *)row - (uintptr_t)row % CACHE_LINE_BYTES;
    for (const char *line = first_line; line < end; line += CACHE_LINE_BYTES)
        __builtin_prefetch(line);
}
