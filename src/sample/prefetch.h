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

/* Asks for the cache lines at the start of a row of size bytes, which is above 0. Whether a row
 * touches one more line depends on its address. A branch on that would be unpredictable, so the
 * last byte is always asked for. */
static inline void prefetch_row(const void *row, size_t size) {
    const char *bytes = row;
    size_t last = MIN(size, PREFETCH_LIMIT_BYTES) - 1;
    for (size_t at = 0; at < last; at += CACHE_LINE_BYTES) __builtin_prefetch(bytes + at);
    __builtin_prefetch(bytes + last);
}

/* A batch goes to memory that is in no cache, or in the trainer's. Stores finish in order, so one
 * that misses holds up all the later ones, even those to the stack. A loop that writes wide rows
 * therefore calls this for each, which asks for as many bytes a little further on. */
static inline void prefetch_output(void *row, size_t size) {
    enum { AHEAD_BYTES = 32 * CACHE_LINE_BYTES };
    /* The address may lie past the end of the batch, where a pointer must not. */
    uintptr_t ahead = (uintptr_t)row + AHEAD_BYTES;
    for (size_t at = 0; at < MIN(size, AHEAD_BYTES); at += CACHE_LINE_BYTES)
        __builtin_prefetch((void *)(ahead + at), 1); /* NOLINT(performance-no-int-to-ptr) */
}
