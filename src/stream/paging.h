/* paging: what a stream does while its data is not in memory.
 *
 * A stream is *cold* from its first read from the disk until it has gone a while without one. Its
 * work then goes to a second pool, so that no worker of the other streams sleeps on its behalf.
 *
 * If its indexes are also beyond memory (see residency.h), a job in that pool reads ahead of it,
 * and a slot is filled only once its pages have been asked for. Loop thread only. */
#pragma once
#include "base/pool.h"
#include "batch/read_ahead.h"
#include "stream/disk_use.h"
#include "stream/mailbox.h"

struct stream;

/* All zeros is that of a stream that has never been cold. */
struct paging {
    struct disk_use use; /* the workers add to it */
    bool is_cold;
    size_t quiet_slots;          /* that have come back since the last read */
    struct pool_account account; /* in the second pool */

    bool is_beyond_memory; /* it stays so until the stream ends */
    bool holds_single_reads;
    bool by_runs;
    uint64_t steps;      /* to read ahead at a time, or 0 if that is never done */
    struct cursor asked; /* the pages of the steps before it have been asked for */
    bool has_asked;      /* since the stream last became cold */

    /* While is_reading, the workers have the rest. */
    bool is_reading;
    struct read_ahead request;
    _Atomic uint64_t next_piece;
    struct pool_job job;
    struct mail mail;
    void (*resume)(struct stream *stream);
};

/* For a stream that is yet to be planned. If its indexes are beyond memory, it starts cold and this
 * returns true. */
bool paging_open(struct stream *stream);

/* For a stream that is about to fill its first slot. resume is called whenever more of its pages
 * have been asked for. */
void paging_start(struct stream *stream, void (*resume)(struct stream *stream));

/* For a stream that has ended, once no worker has any work of it. */
void paging_end(struct stream *stream);

/* Queues one of the stream's jobs, in the pool that suits the stream now. */
void paging_submit(struct stream *stream, struct pool_job *job);

/* Call it when a slot has come back from the workers. */
void paging_note_slot(struct stream *stream);

/* Reads further ahead of next_fill, if that is due. */
void paging_read_ahead(struct stream *stream);

/* How many of the steps from next_fill on may go into a slot now. It is 0 if they must wait for
 * their pages to be asked for. */
uint64_t paging_allow(const struct stream *stream, uint64_t steps);
