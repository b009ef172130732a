/* stream: one rank's sequence of batches, and the table of those that are open. opening.h starts a
 * stream, flow.h fills and sends its bundles, and upkeep.h ends those that must end.
 *
 * The loop thread owns all of this. A worker is handed the plan, to prepare it once, or one slot to
 * fill, and hands it back through the mailbox. So does ZeroMQ with a slot that it has sent. A
 * closed stream is freed when the last of these has come back. A slot in shared memory is not sent
 * but lent to the trainer, which returns it with its credit. */
#pragma once
#include "net/router.h"
#include "stream/disk/paging_state.h"
#include "stream/meter.h"
#include "stream/quota.h"
#include "stream/sharing.h"
#include "stream/sizing.h"
#include "stream/slot_filler.h"

enum { STREAM_BUCKETS = 1024 };

/* All open streams, and what they share. All zeros but for the first five fields is a start. */
struct streams {
    const struct server_settings *settings;
    const struct open_versions *versions;
    router_t *router;
    pool_t *pool;
    struct mailbox *mailbox;

    pool_t *disk_pool; /* for cold streams; NULL until there has been one */
    struct ring_budget budget;
    struct quota_list quotas;
    struct pool_account disposals;
    struct stream *buckets[STREAM_BUCKETS]; /* a hash table by peer, which has at most one stream */
    LIST_HEAD(, stream) newest_first;
    size_t count;
};

struct stream {
    struct streams *streams;
    struct stream *next_in_bucket;
    LIST_ENTRY(stream) link;
    struct address address;
    struct quota *quota;
    struct job_share *job_share;
    atomic_bool closed; /* a worker reads it, to skip a plan that nobody wants */
    struct pool_account account;
    struct paging paging;

    struct plan plan;
    struct excerpt name; /* plan_name, which the loop may read even while it is planning */
    bool planning;       /* a worker has the plan, and the cursors are not set yet */
    json_t *state;       /* at which it started; NULL while it is planning */

    bool wants_sharing; /* the client has asked for shared memory */
    bool may_grow;      /* the client accepts bundles that are larger than it was told at first */
    struct sharing sharing;
    struct stream_sizes sizes;
    struct ring ring;
    size_t reserved_bytes; /* 0 until the ring is open */
    struct slot_filler filler;
    uint64_t next_batches; /* in the next bundle to be filled */
    uint64_t full_batches; /* which that grows to */
    size_t outgrown_by; /* the bytes of the batch at next_fill if no slot has room for it, else 0 */
    bool has_grown;     /* the client has yet to hear of the new ring */
    struct cursor next_fill;
    struct cursor next_send;
    struct cursor furthest_sent; /* so that a bundle that is recalled and sent again counts once */
    uint64_t credit;             /* the bundles that the client has allowed since the start */
    uint64_t sent;               /* the bundles sent since the start, at most credit */
    size_t filling;              /* slots with the workers */
    size_t sending;              /* slots with ZeroMQ, or lent to the trainer */

    double heard_at; /* the clock_seconds of the client's last message */
    double sent_at;  /* and of ours */
    struct meter meter;
};

/* Adds a stream that is planning, for a peer that has none. On success it owns the plan. NULL if
 * out of memory. */
struct stream *stream_add(struct streams *streams, const struct address *from,
                          const struct plan *plan);

/* Call it when a plan or a slot has come back. Returns true if the stream has been closed
 * meanwhile. It may then have been freed. */
bool stream_has_ended(struct stream *stream);

/* The stream that this peer opened with this token, or NULL. */
struct stream *stream_find(struct streams *streams, const struct address *from);

/* The first of the stream's datasets that a client with these names may not know of, or NULL. */
const struct version *stream_hidden_part(const struct stream *stream, const json_t *client_names);

/* Takes back the slots that the trainer holds, and frees all that are not with a worker or ZeroMQ.
 */
void stream_close_ring(struct stream *stream);

/* The stream may be freed at once. That goes for the next four too. */
void stream_close(struct stream *stream);

/* Sends the client an error, and closes the stream. */
void stream_fail(struct stream *stream, const struct error *err);

/* Closes the stream, and has the client open it again. why completes "the stream has ended: ". */
void stream_ask_to_reopen(struct stream *stream, const char *why);

/* Does so, and returns true, if the stream's index is damaged. */
bool stream_ends_if_damaged(struct stream *stream);

/* Closes the peer's stream, if it has one. */
void stream_close_peer(struct streams *streams, const struct peer *peer);

/* Calls visit for each open stream, the newest first. visit may close that stream, but no other. */
void streams_each(struct streams *streams, void (*visit)(struct stream *stream, void *context),
                  void *context);

void streams_close(struct streams *streams);
