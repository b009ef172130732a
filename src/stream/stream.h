/* stream: one rank's flow of batches. Workers fill its ring ahead, and the bundles are sent as far
 * as the client's credit allows.
 *
 * The loop thread owns all of this. A worker is handed the plan, to prepare it once, or one slot to
 * fill, and hands it back through the mailbox. So does ZeroMQ with a slot that it has sent. A
 * closed stream is freed when the last of these has come back. A slot in shared memory is not sent
 * but lent to the trainer, which returns it with its credit. */
#pragma once
#include "net/router.h"
#include "stream/meter.h"
#include "stream/sharing.h"
#include "stream/sizing.h"

enum { STREAM_BUCKETS = 1024 };

/* All open streams, and what they share. */
struct streams {
    const struct server_settings *settings;
    router_t *router;
    pool_t *pool;
    struct mailbox *mailbox;
    struct ring_budget budget;
    /* A hash table by peer. A peer has at most one stream. */
    struct stream *buckets[STREAM_BUCKETS];
    size_t count;
};

struct stream {
    struct streams *streams;
    struct stream *next_in_bucket;
    struct address address;
    atomic_bool closed; /* workers read it, to skip work that nobody wants */

    struct plan plan;
    json_t *start_state; /* NULL to start at the beginning */
    bool planning;       /* a worker has the plan, and the four fields below */
    int plan_rc;
    struct error plan_error;
    struct pool_job job;
    struct mail mail;

    bool wants_sharing; /* the client has asked for shared memory */
    struct sharing sharing;
    struct stream_sizes sizes;
    struct ring ring;
    uint64_t next_batches; /* in the next bundle to be filled */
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

/* Opens a stream for a peer that has none. The plan is initialised but not yet prepared, and on
 * success the stream owns it. The client gets its reply once a worker has prepared the plan. */
int stream_open(struct streams *streams, const struct address *from, const struct plan *plan,
                const json_t *request, struct error *err);

/* The stream that this peer opened with this token, or NULL. */
struct stream *stream_find(struct streams *streams, const struct address *from);

/* Allows bundles up to the total credit, and takes back slots up to the total returned. Repeating
 * both totals asks for a sign of life. The stream is closed if its peer turns out to be gone. */
void stream_credit(struct stream *stream, uint64_t credit, uint64_t returned);

/* The number of slots with a bundle that the trainer has yet to take. */
size_t stream_ready_slots(const struct stream *stream);

/* Whether the stream would send a bundle now if it had one. */
bool stream_waits_for_daemon(const struct stream *stream);

/* The stream may be freed at once. */
void stream_close(struct stream *stream);

/* Closes the peer's stream, if it has one. */
void stream_close_peer(struct streams *streams, const struct peer *peer);

/* Finds out whether the peer is still there. ZeroMQ does not report a lost peer, but a send to one
 * fails. So unless something was sent within quiet_seconds, this sends a sign of life. If that
 * fails, it closes the stream and returns false. */
bool stream_probe(struct stream *stream, double quiet_seconds);

/* Calls visit for each open stream. visit may close that stream, but no other. */
void streams_each(struct streams *streams, void (*visit)(struct stream *stream, void *context),
                  void *context);

/* Closes the streams of trainers that have died. Call it before refusing a stream for lack of room.
 */
void streams_probe(struct streams *streams);

/* Call after a reload. It ends the streams of revoked keys, and fits the rings to ring_memory. */
void streams_review(struct streams *streams);

/* Call a few times a second. It closes idle streams and those whose peer is gone. */
void streams_tick(struct streams *streams);

/* Fails with -EBUSY unless the daemon can spare a file descriptor for a stream. */
int streams_check_descriptors(const struct streams *streams, struct error *err);

void streams_close(struct streams *streams);
