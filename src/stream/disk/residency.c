#include "stream/disk/residency.h"

#include <assert.h>

#include "base/clock.h"
#include "store/pages.h"

/* An index that stays in memory is read once. The margin is for the odd page that is dropped. */
static const double CROWDED_PASSES = 1.25;
static const double PAUSE_SECONDS = 60;

static double size_of(const struct plan *plan) {
    double bytes = 0;
    for (size_t i = 0; i < plan->part_count; i++)
        if (plan_uses_part(plan, i))
            bytes += (double)store_file(plan->parts[i].version->store).size;
    return bytes;
}

static double recent_passes(const struct version *version) {
    return clock_seconds() - version->disk_read_at < PAUSE_SECONDS ? version->disk_passes : 0;
}

bool residency_is_beyond_memory(const struct plan *plan, int64_t index_memory) {
    for (size_t i = 0; i < plan->part_count; i++) {
        if (!plan_uses_part(plan, i)) continue;
        const struct version *version = plan->parts[i].version;
        if (version->single_readers > 0 || recent_passes(version) > CROWDED_PASSES) return true;
    }
    return size_of(plan) > (double)index_memory;
}

/* The kernel does not tell which part was read, so they share the bytes by their sizes. */
void residency_note_read(const struct plan *plan, double bytes) {
    double passes = bytes / size_of(plan);
    for (size_t i = 0; i < plan->part_count; i++) {
        if (!plan_uses_part(plan, i)) continue;
        struct version *version = plan->parts[i].version;
        version->disk_passes = recent_passes(version) + passes;
        version->disk_read_at = clock_seconds();
    }
}

void residency_hold_single_reads(const struct plan *plan) {
    for (size_t i = 0; i < plan->part_count; i++) {
        if (!plan_uses_part(plan, i)) continue;
        struct version *version = plan->parts[i].version;
        version->single_readers++;
        if (version->single_readers == 1) pages_read_singly(version->store, true);
    }
}

void residency_release_single_reads(const struct plan *plan) {
    for (size_t i = 0; i < plan->part_count; i++) {
        if (!plan_uses_part(plan, i)) continue;
        struct version *version = plan->parts[i].version;
        assert(version->single_readers > 0);
        version->single_readers--;
        if (version->single_readers == 0) pages_read_singly(version->store, false);
    }
}
