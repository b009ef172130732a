/* bundle: consecutive batches of one rank, within one epoch, in one piece of memory. A message
 * costs the same work at any size, so small batches travel together.
 *
 * This is where a position in an epoch becomes a rank's samples. A bundle's bytes depend only on
 * the plan, its start and its count. */
#pragma once
#include "batch/fill.h"

struct bundle {
    /* The caller sets these. */
    struct cursor start;
    /* Of batches, which must not run past the end of the epoch. If they do not all fit, filling
     * lowers this to the number that do, which may be 0. */
    uint64_t count;
    char *data;      /* aligned to WIRE_ALIGNMENT */
    size_t capacity; /* of data, in bytes */
    void *scratch;   /* bundle_scratch_size bytes, which are not sent */

    /* Filling sets these. */
    uint64_t started; /* batches */
    size_t size;      /* the bytes of those */
    size_t overflow;  /* the bytes of the batch that did not fit, or 0 if all did */
    struct shuffle shuffle;
    struct batch_request request; /* for the batch that was started last */
};

/* For a bundle of up to count batches. It is a multiple of WIRE_ALIGNMENT. */
size_t bundle_scratch_size(const struct plan *plan, uint64_t count);

/* The bytes of the batch at a cursor. Past BATCH_LIMIT it is not exact. */
size_t bundle_measure_batch(const struct plan *plan, struct cursor cursor);

/* Fills a whole bundle. Like the steps below, it runs on any thread and allocates nothing. */
void bundle_fill(struct bundle *bundle, const struct plan *plan);

/* To fill a bundle bit by bit, begin it, and then start each batch and fill all of its real rows.
 * bundle_start_batch returns false once there is no further batch. Several threads may fill
 * different rows of one batch at once. */
void bundle_begin(struct bundle *bundle, const struct plan *plan);
bool bundle_start_batch(struct bundle *bundle, const struct plan *plan);
void bundle_fill_rows(const struct bundle *bundle, const struct plan *plan, uint64_t first,
                      uint64_t end);

/* The real rows of the batch that was started last, or 0 if there is none. */
static inline uint64_t bundle_batch_rows(const struct bundle *bundle) {
    return bundle->request.order.rows;
}

/* The fields of the protocol's data message for a filled bundle. NULL if out of memory. */
json_t *bundle_header(const struct bundle *bundle, const struct plan *plan);

/* The number of rows in the bundle that are not padding. */
uint64_t bundle_rows(const struct bundle *bundle, const struct plan *plan);

/* How many of those come from one of the plan's parts. */
uint64_t bundle_part_rows(const struct bundle *bundle, const struct plan *plan, size_t part);
