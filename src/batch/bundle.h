/* bundle: consecutive batches of one rank, within one epoch, in one piece of memory.
 * Its bytes are a pure function of the plan, the cursor and the count. */
#pragma once
#include "batch/plan.h"

struct bundle {
    struct cursor start;
    uint64_t count; /* of batches */
    char *data;     /* aligned, of bundle_room bytes */
    size_t size;    /* set by bundle_fill */
};

size_t bundle_room(const struct plan *plan, uint64_t count);

/* Runs on any thread, and allocates nothing. */
void bundle_fill(struct bundle *bundle, const struct plan *plan);

/* The fields of the protocol's data header for a filled bundle. */
json_t *bundle_header(const struct bundle *bundle, const struct plan *plan);

/* This rank's real rows in it. */
uint64_t bundle_rows(const struct bundle *bundle, const struct plan *plan);
