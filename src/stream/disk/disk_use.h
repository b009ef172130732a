/* disk_use: notices work that has gone to the disk, by the kernel's counts for its thread. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Any number of threads may add to it while one takes from it. */
struct disk_use {
    _Atomic uint64_t bytes;
    _Atomic uint64_t nanoseconds; /* in the slices of work that read, or waited for a read */
    _Atomic uint64_t slices;      /* that disk_use_is_due has counted */
};

/* Reading the counts takes system calls. So work that is not known to use the disk is watched only
 * in the slices for which this returns true: all of the first ones, and then every few. */
bool disk_use_is_due(struct disk_use *use);

/* This thread's counts at one moment. */
struct disk_mark {
    uint64_t bytes;
    uint64_t faults; /* in which it waited for a page */
    double at;       /* in clock_seconds */
};

struct disk_mark disk_use_mark(void);

/* If this thread has used the disk since the mark, adds that and returns true. */
bool disk_use_add(struct disk_use *use, struct disk_mark since);

struct disk_totals {
    double bytes, seconds;
};

/* What was added since the last call. */
struct disk_totals disk_use_take(struct disk_use *use);
