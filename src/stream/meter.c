#include "stream/meter.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"

/* A slow trainer takes a bundle only now and then. So a period goes on until samples have been
 * sent, within these bounds. */
enum { SHORTEST_PERIOD_SECONDS = 1, LONGEST_PERIOD_SECONDS = 30 };

/* A client that reports more waiting than this at once is not believed. */
static const double LONGEST_WAIT_SECONDS = 1e6;

static void add_to(struct stream_totals *totals, struct stream_totals more) {
    totals->samples += more.samples;
    totals->bytes += more.bytes;
    totals->trainer_wait_seconds += more.trainer_wait_seconds;
    totals->ring_wait_seconds += more.ring_wait_seconds;
    totals->disk_wait_seconds += more.disk_wait_seconds;
    totals->disk_bytes += more.disk_bytes;
}

static void add_wait(struct meter *meter, struct stream_totals wait) {
    add_to(&meter->total, wait);
    for (size_t i = 0; i < meter->part_count; i++)
        if (meter->parts[i].is_in_use) add_to(meter->parts[i].shared, wait);
}

bool meter_start(struct meter *meter, const struct plan *plan) {
    *meter = (struct meter){.period_start = clock_seconds()};
    meter->parts = array_zeroed(plan->part_count, sizeof *meter->parts);
    if (!meter->parts) return false;
    meter->part_count = plan->part_count;
    for (size_t i = 0; i < plan->part_count; i++)
        meter->parts[i].shared = &plan->parts[i].version->dataset->totals[plan->split];
    meter_take_weights(meter, plan);
    return true;
}

void meter_free(struct meter *meter) {
    free(meter->parts);
}

void meter_take_weights(struct meter *meter, const struct plan *plan) {
    for (size_t i = 0; i < meter->part_count; i++)
        meter->parts[i].is_in_use = plan_uses_part(plan, i);
}

/* The bytes are divided among the parts like the rows. Those of mere padding go to the first. */
void meter_sent(struct meter *meter, const struct bundle *bundle, const struct plan *plan) {
    double all_rows = (double)bundle_rows(bundle, plan);
    double all_bytes = (double)bundle->size;
    add_to(&meter->total, (struct stream_totals){.samples = all_rows, .bytes = all_bytes});
    if (all_rows == 0) meter->parts[0].shared->bytes += all_bytes;
    for (size_t i = 0; i < meter->part_count; i++) {
        uint64_t rows = bundle_part_rows(bundle, plan, i);
        if (!rows) continue;
        meter->parts[i].samples += rows;
        double bytes = round((double)rows / all_rows * all_bytes);
        add_to(meter->parts[i].shared,
               (struct stream_totals){.samples = (double)rows, .bytes = bytes});
    }
}

void meter_trainer_waited(struct meter *meter, double seconds) {
    double more = seconds - meter->total.trainer_wait_seconds;
    if (more > 0 && more < LONGEST_WAIT_SECONDS)
        add_wait(meter, (struct stream_totals){.trainer_wait_seconds = more});
}

/* The kernel does not tell which part was read, so those in use share the bytes equally. */
void meter_used_disk(struct meter *meter, double bytes, double seconds) {
    add_wait(meter, (struct stream_totals){.disk_wait_seconds = seconds});
    meter->total.disk_bytes += bytes;
    double parts_in_use = 0;
    for (size_t i = 0; i < meter->part_count; i++) parts_in_use += meter->parts[i].is_in_use;
    for (size_t i = 0; i < meter->part_count; i++)
        if (meter->parts[i].is_in_use)
            meter->parts[i].shared->disk_bytes += round(bytes / parts_in_use);
}

void meter_ring_full(struct meter *meter, bool full) {
    if (!full && meter->full_since == 0) return;
    double now = clock_seconds();
    if (meter->full_since > 0)
        add_wait(meter, (struct stream_totals){.ring_wait_seconds = now - meter->full_since});
    meter->full_since = full ? now : 0;
}

void meter_tick(struct meter *meter) {
    meter_ring_full(meter, meter->full_since > 0); /* counts a wait that is still going on */
    double seconds = clock_seconds() - meter->period_start;
    if (seconds < SHORTEST_PERIOD_SECONDS) return;

    const struct stream_totals *total = &meter->total;
    const struct stream_totals *start = &meter->start_total;
    double trainer_wait = total->trainer_wait_seconds - start->trainer_wait_seconds;
    double ring_wait = total->ring_wait_seconds - start->ring_wait_seconds;
    meter->rates.trainer_wait_seconds = MIN(trainer_wait / seconds, 1);
    meter->rates.ring_wait_seconds = MIN(ring_wait / seconds, 1);
    double disk_wait = total->disk_wait_seconds - start->disk_wait_seconds;
    meter->rates.disk_wait_seconds = MIN(disk_wait / seconds, 1);
    meter->rates.disk_bytes = (total->disk_bytes - start->disk_bytes) / seconds;

    double samples = total->samples - start->samples;
    if (samples == 0 && seconds < LONGEST_PERIOD_SECONDS) {
        /* Even if the next bundle went out now, the rate would be no higher than this. */
        meter->rates.samples = MIN(meter->rates.samples, meter->last_period_samples / seconds);
        return;
    }
    meter->rates.samples = samples / seconds;
    meter->period_start += seconds;
    meter->start_total = *total;
    meter->last_period_samples = samples;
}
