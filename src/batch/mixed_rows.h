/* mixed_rows: fills the real rows of a mixture's batch. It finds the part of each row, and has the
 * kind fill each part's rows as it would in a stream of that dataset alone. It runs on any thread,
 * and allocates nothing. */
#pragma once
#include "batch/plan.h"
#include "batch/request.h"

/* Writes the rows [first, end). columns has the start of each column's array, or NULL if it is not
 * selected, and widths the values in one of its rows. A part whose index is damaged is passed over.
 */
void mixed_rows_fill(const struct plan *plan, const struct batch_request *request, uint64_t first,
                     uint64_t end, void *const *columns, const uint64_t *widths);
