/* prefetch: asks for a row of a gather some rows before it is read. */
#pragma once
#include "base/array.h"

enum {
    PREFETCH_AHEAD = 32, /* rows */
    PREFETCH_LINE = 64,
    PREFETCH_MOST = 8 * PREFETCH_LINE, /* past that, the processor follows a row by itself */
};

static inline void prefetch_row(const void *row, size_t size) {
    const char *end = (const char *)row + MIN(size, PREFETCH_MOST);
    for (const char *at = (const char *)row - (uintptr_t)row % PREFETCH_LINE; at < end;
         at += PREFETCH_LINE)
        __builtin_prefetch(at);
}
