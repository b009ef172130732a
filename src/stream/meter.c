#include "stream/meter.h"

#include "base/clock.h"

/* A slow trainer takes a bundle only now and then, so rates are from one to the next, within this.
 */
enum { LONGEST_SECONDS = 30 };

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
    *meter = (struct meter){shared, .measured_at = clock_seconds()};
}

void meter_sent(struct meter *meter, uint64_t samples, uint64_t bytes) {
    add(meter, (struct stream_totals){.samples = (double)samples, .bytes = (double)bytes});
}

void meter_trainer_waited(struct meter *meter, double seconds) {
    double more = seconds - meter->total.trainer_wait_seconds;
    if (more > 0 && more < 1e6) add(meter, (struct stream_totals){.trainer_wait_seconds = more});
}

void meter_ring_full(struct meter *meter, bool full) {
    if (!full && meter->full_since == 0) return;
    double now = clock_seconds();
    if (meter->full_since > 0)
        add(meter, (struct stream_totals){.ring_wait_seconds = now - meter->full_since});
    meter->full_since = full ? now : 0;
}

void meter_tick(struct meter *meter) {
    meter_ring_full(meter, meter->full_since > 0);
    const struct stream_totals *total = &meter->total, *before = &meter->measured;
    double seconds = clock_seconds() - meter->measured_at,
           samples = total->samples - before->samples;
    if (seconds < 1) return;
    bool between = samples == 0 && seconds < LONGEST_SECONDS;
    meter->rates = (struct stream_totals){
        .samples =
            between ? MIN(meter->rates.samples, meter->last_samples / seconds) : samples / seconds,
        .trainer_wait_seconds =
            MIN((total->trainer_wait_seconds - before->trainer_wait_seconds) / seconds, 1),
        .ring_wait_seconds =
            MIN((total->ring_wait_seconds - before->ring_wait_seconds) / seconds, 1)};
    if (between) return;
    meter->measured = *total;
    meter->measured_at += seconds;
    meter->last_samples = samples;
}
