/* bundle: consecutive batches of one rank, within one epoch, in one piece of memory. A message
 * costs the same work at any size, so small batches travel together.
 *
 * This is where a position in an epoch becomes a rank's samples. A bundle's bytes depend only on
 * the plan, its start and its count. */
#pragma once
#include "batch/plan.h"

/* The caller sets all but the size. */
struct bundle {
    struct cursor start;
    uint64_t count; /* of batches, which must not run past the end of the epoch */
    char *data;     /* bundle_data_size bytes, aligned to WIRE_ALIGNMENT */
    void *scratch;  /* bundle_scratch_size bytes, which are not sent */
    size_t size;    /* the bytes of data that bundle_fill has written */
};

/* The memory that a bundle of up to count batches needs. Both are multiples of WIRE_ALIGNMENT. */
size_t bundle_data_size(const struct plan *plan, uint64_t count);
size_t bundle_scratch_size(const struct plan *plan, uint64_t count);

/* Runs on any thread, and allocates nothing. */
void bundle_fill(struct bundle *bundle, const struct plan *plan);

/* The fields of the protocol's data message for a filled bundle. NULL if out of memory. */
json_t *bundle_header(const struct bundle *bundle, const struct plan *plan);

/* The number of rows in the bundle that are not padding. */
uint64_t bundle_rows(const struct bundle *bundle, const struct plan *plan);
