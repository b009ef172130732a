/* fill: writes the bytes of one batch. The kind fills the real rows, a block at a time, and this
 * module does the rest: padding rows, offsets, "valid" and the zeros between the arrays.
 * All of it runs on any thread, and allocates nothing. */
#pragma once
#include "batch/plan.h"
#include "batch/request.h"

/* The bytes of working memory that a batch needs from fill_start until its last row is filled. It
 * is a multiple of 8. */
size_t fill_scratch_size(const struct plan *plan);

/* The bytes that a batch has. Past BATCH_LIMIT it is not exact. */
size_t fill_measure(const struct plan *plan, const struct batch_request *request);

/* Writes all of a batch but its real rows to out, which is aligned, and returns the batch's size.
 * Returns 0 if that is more than room. extents gets the extent of each length group. */
size_t fill_start(const struct plan *plan, const struct batch_request *request, char *out,
                  size_t room, uint64_t *extents, void *scratch);

/* Writes the real rows [first, end) of the batch that was started with this scratch. Several
 * threads may fill different rows at once. */
void fill_rows(const struct plan *plan, const struct batch_request *request, uint64_t first,
               uint64_t end, void *scratch);
