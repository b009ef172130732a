/* paging: what a stream does while its data is not in memory.
 *
 * A stream is *cold* from when it is seen to read from the disk until it has gone a while without
 * one. Its work then goes to a second pool, so that no worker of the other streams sleeps on its
 * behalf.
 *
 * If its indexes are also beyond memory (see residency.h), a job in that pool reads ahead of it,
 * and a slot is filled only once its pages have been asked for. Loop thread only. */
#pragma once
#include "stream/stream.h"

/* For a stream that is yet to be planned. If its indexes are beyond memory, it starts cold and this
 * returns true. */
bool paging_open(struct stream *stream);

/* For a stream that is about to fill its first slot. resume is called whenever more of its pages
 * have been asked for. */
void paging_start(struct stream *stream, void (*resume)(struct stream *stream));

/* Queues one of the stream's jobs, in the pool that suits the stream now. */
void paging_submit(struct stream *stream, struct pool_job *job);

/* Call it when a slot has come back from the workers. */
void paging_note_slot(struct stream *stream);

/* Reads further ahead of next_fill, if that is due. */
void paging_read_ahead(struct stream *stream);

/* How many of the steps from next_fill on may go into a slot now. It is 0 if they must wait for
 * their pages to be asked for. */
uint64_t paging_allow(const struct stream *stream, uint64_t steps);
