#include "stream/disk/disk_use.h"

#include <sys/resource.h>

#include "base/clock.h"

enum { SECTOR_BYTES = 512 }; /* the unit of ru_inblock, on any disk */

enum { FIRST_SLICES = 16, SLICES_PER_LOOK = 8 };

bool disk_use_is_due(struct disk_use *use) {
    uint64_t slice = atomic_fetch_add_explicit(&use->slices, 1, memory_order_relaxed);
    return slice < FIRST_SLICES || slice % SLICES_PER_LOOK == 0;
}

struct disk_mark disk_use_mark(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return (struct disk_mark){.bytes = (uint64_t)usage.ru_inblock * SECTOR_BYTES,
                              .faults = (uint64_t)usage.ru_majflt,
                              .at = clock_seconds()};
}

bool disk_use_add(struct disk_use *use, struct disk_mark since) {
    struct disk_mark now = disk_use_mark();
    if (now.bytes == since.bytes && now.faults == since.faults) return false;
    atomic_fetch_add(&use->bytes, now.bytes - since.bytes);
    atomic_fetch_add(&use->nanoseconds, (uint64_t)((now.at - since.at) * 1e9));
    return true;
}

struct disk_totals disk_use_take(struct disk_use *use) {
    return (struct disk_totals){.bytes = (double)atomic_exchange(&use->bytes, 0),
                                .seconds = (double)atomic_exchange(&use->nanoseconds, 0) / 1e9};
}
