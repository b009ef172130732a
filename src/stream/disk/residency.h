/* residency: judges whether the indexes of a stream can stay in memory.
 *
 * If they can, the kernel's own reading warms them fastest, and nothing should hinder it. They
 * cannot if they are larger than index_memory. Other data may also crowd them out, and that shows
 * when more than their whole size has been read without a pause. Loop thread only. */
#pragma once
#include "batch/plan.h"

bool residency_is_beyond_memory(const struct plan *plan, int64_t index_memory);

/* Records that a stream has just read so many bytes from its indexes. */
void residency_note_read(const struct plan *plan, double bytes);

/* While any stream holds an index so, its missing pages are read singly: see store/pages.h. Every
 * other stream then counts it as beyond memory too. The plan must be prepared. */
void residency_hold_single_reads(const struct plan *plan);
void residency_release_single_reads(const struct plan *plan);
