/* ring_setup: gives a stream a ring that suits its batches and its budget. Loop thread only. */
#pragma once
#include "stream/stream.h"

/* For a stream whose ring has no slots, and whose batches have up to largest bytes. It fails as
 * ring_budget_check does, or because such a batch is past the limit. Afterwards the budget may be
 * exceeded, and the caller must shrink the rings.
 *
 * If the stream wants shared memory and cannot have it, why_not_shared says why. */
int ring_setup_open(struct stream *stream, size_t largest, struct error *why_not_shared,
                    struct error *err);

/* Frees a ring whose slots are all spare, so that it can be opened anew. */
void ring_setup_close(struct stream *stream);
