/* slot_filler: the workers' side of a stream. It fills a slot in slices of about a millisecond,
 * however costly the rows are, and lets several workers share one large batch. */
#pragma once
#include "stream/ring.h"

/* One for each stream. Workers use it while any of the stream's slots is filling. */
struct slot_filler {
    const struct plan *plan;
    const struct shared_ring *shared; /* NULL for the daemon's own memory */
    /* The rows to fill between two looks at the clock. It adapts to what they cost. */
    _Atomic uint64_t piece_rows;
    atomic_bool out_of_memory; /* for a slot's pages */
};

void slot_filler_init(struct slot_filler *filler, const struct plan *plan,
                      const struct shared_ring *shared);

/* Loop thread only. Readies a slot to be filled with count batches from start on. */
void slot_filler_begin(const struct slot_filler *filler, struct slot *slot, struct cursor start,
                       uint64_t count);

/* Runs one slice. It finishes early, leaving the bundle useless, if the slot is unwanted, the index
 * is damaged or memory runs out. */
enum pool_progress slot_filler_run(struct slot_filler *filler, struct slot *slot);
