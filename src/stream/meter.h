/* meter: how one stream is doing, for status and metrics. Loop thread only. */
#pragma once
#include "catalog/dataset.h"

struct meter {
    struct stream_totals total;
    struct stream_totals
        *shared;                /* the totals of its dataset and split, which it adds to as well */
    struct stream_totals rates; /* by how much the total has grown each second, of late */

    /* Rates are measured over periods that each end with a tick. */
    double period_start;              /* in clock_seconds */
    struct stream_totals start_total; /* the total at that time */
    double last_period_samples;

    double full_since; /* 0 while the ring is being filled */
};

void meter_start(struct meter *meter, struct stream_totals *shared);
void meter_sent(struct meter *meter, uint64_t samples, uint64_t bytes);

/* The seconds that the trainer says it has waited since the stream was opened. */
void meter_trainer_waited(struct meter *meter, double seconds);

/* Whether the ring has nothing to do until the trainer takes more. */
void meter_ring_full(struct meter *meter, bool full);

/* Call a few times a second. */
void meter_tick(struct meter *meter);
