/* paging_state: the part of a stream that paging.h works with. */
#pragma once
#include "base/pool.h"
#include "batch/read_ahead.h"
#include "stream/disk/disk_use.h"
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
