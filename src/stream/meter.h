/* meter: how one stream is doing, for status and metrics. Loop thread only. */
#pragma once
#include "batch/bundle.h"
#include "catalog/dataset.h"

/* For one of the plan's parts. */
struct meter_part {
    struct stream_totals
        *shared; /* the totals of its dataset and split, which the stream adds to */
    uint64_t samples;
    bool is_in_use; /* it has a weight, so the stream's waits count for its dataset */
};

struct meter {
    struct stream_totals total;
    struct meter_part *parts;
    size_t part_count;
    struct stream_totals rates; /* by how much the total has grown each second, of late */

    /* Rates are measured over periods that each end with a tick. */
    double period_start;              /* in clock_seconds */
    struct stream_totals start_total; /* the total at that time */
    double last_period_samples;

    double full_since; /* 0 while the ring is being filled */
};

/* False if out of memory. */
bool meter_start(struct meter *meter, const struct plan *plan);
void meter_free(struct meter *meter);

/* Call it once the plan is prepared. */
void meter_take_weights(struct meter *meter, const struct plan *plan);

void meter_sent(struct meter *meter, const struct bundle *bundle, const struct plan *plan);

/* The seconds that the trainer says it has waited since the stream was opened. */
void meter_trainer_waited(struct meter *meter, double seconds);

/* The bytes that workers have read from the disk for the stream, and the time that took them. */
void meter_used_disk(struct meter *meter, double bytes, double seconds);

/* Whether the ring has nothing to do until the trainer takes more. */
void meter_ring_full(struct meter *meter, bool full);

/* Call a few times a second. */
void meter_tick(struct meter *meter);
