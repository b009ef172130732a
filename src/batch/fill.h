/* fill: writes the bytes of one batch. The kind fills the real rows, a block at a time, and this
 * module does the rest: padding rows, offsets, "valid" and the zeros between the arrays. */
#pragma once
#include "batch/plan.h"

/* Which batch to write. */
struct batch_request {
    struct order order; /* its samples */
    uint64_t draw_key;
    size_t attribute; /* the index of its value in the plan's attribute */
};

/* The bytes of working memory that fill_batch needs. It is a multiple of 8. */
size_t fill_scratch_size(const struct plan *plan);

/* Writes a batch to out, which is aligned and has the layout's largest_size, and returns its size.
 * extents gets the extent of each length group. Runs on any thread, and allocates nothing. */
size_t fill_batch(const struct plan *plan, const struct batch_request *request, char *out,
                  uint64_t *extents, void *scratch);
