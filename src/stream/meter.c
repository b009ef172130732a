#include "stream/meter.h"

#include "base/clock.h"

/* A slow trainer takes a bundle only now and then. So a period goes on until samples have been
 * sent, within these bounds. */
enum { SHORTEST_PERIOD_SECONDS = 1, LONGEST_PERIOD_SECONDS = 30 };

/* A client that reports more waiting than this at once is not believed. */
static const double LONGEST_WAIT_SECONDS = 1e6;

static void add(struct meter *meter, struct stream_totals more) {
    struct stream_totals *totals[] = {&meter->total, meter->shared};
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        totals[i]->samples += more.samples;
        totals[i]->bytes += more.bytes;
        totals[i]->trainer_wait_seconds += more.trainer_wait_seconds;
        totals[i]->ring_wait_seconds += more.ring_wait_seconds;
    }
}

void meter_start(struct meter *meter, struct stream_totals *shared) {
    *meter = (struct meter){.shared = shared, .period_start = clock_seconds()};
}

void meter_sent(struct meter *meter, uint64_t samples, uint64_t bytes) {
    add(meter, (struct stream_totals){.samples = (double)samples, .bytes = (double)bytes});
}

void meter_trainer_waited(struct meter *meter, double seconds) {
    double more = seconds - meter->total.trainer_wait_seconds;
    if (more > 0 && more < LONGEST_WAIT_SECONDS)
        add(meter, (struct stream_totals){.trainer_wait_seconds = more});
}

void meter_ring_full(struct meter *meter, bool full) {
    if (!full && meter->full_since == 0) return;
    double now = clock_seconds();
    if (meter->full_since > 0)
        add(meter, (struct stream_totals){.ring_wait_seconds = now - meter->full_since});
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
