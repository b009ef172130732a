/* mixture_totals: the rows that each part of a mixture has given, added up over the ranks of a job.
 * Listing every part for every rank would make the status too large. Loop thread only. */
#pragma once
#include "stream/stream.h"

/* Counts a stream, if it is of a mixture and has opened. totals starts out as an empty array. */
void mixture_totals_add(struct array *totals, const struct stream *stream);

/* Frees the totals, and returns the status's list "mixtures", or NULL if out of memory. */
json_t *mixture_totals_take(struct array *totals);
