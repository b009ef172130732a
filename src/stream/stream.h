/* stream: one rank's flow of batches: workers fill its ring ahead, and it is sent against credit.
 *
 * The loop thread owns all of this. A worker is handed the plan (to prepare it, once) or one slot,
 * and hands it back through the mailbox, as ZeroMQ does a slot that it has sent. A closed stream is
 * freed when the last of these has come back. */
#pragma once
#include "net/router.h"
#include "stream/meter.h"
#include "stream/ring.h"

enum { STREAM_BUCKETS = 1024 };

struct streams {
    const struct server_settings *settings;
    router_t *router;
    pool_t *pool;
    struct mailbox *mailbox;
    struct ring_budget budget;
    struct stream *buckets[STREAM_BUCKETS]; /* the open streams, by peer: each has at most one */
    size_t count;
};

struct stream {
    struct streams *streams;
    struct stream *next; /* in its bucket */
    struct address address;
    atomic_bool closed; /* workers read it, to skip work that nobody wants */

    struct plan plan;
    json_t *state; /* to start from, or NULL */
    bool planning;
    int plan_rc;
    struct error plan_error;
    struct pool_job job;
    struct mail mail;

    struct ring ring;
    uint64_t bundle_batches, next_batches; /* in a full bundle, and in the next one */
    struct cursor next_fill, next_send;
    uint64_t credit, sent; /* in bundles since the start */
    size_t filling, sending;

    double heard_at, spoke_at;
    struct meter meter;
};

/* Opens a stream for a peer that has none. The plan is initialised but not yet prepared, and on
 * success the stream owns it. The client gets its reply once a worker has prepared the plan. */
int stream_open(struct streams *streams, const struct address *from, const struct plan *plan,
                const json_t *request, struct error *err);

/* Closes the peer's stream, if it has one. */
void stream_close_peer(struct streams *streams, const struct peer *peer);

struct stream *stream_find(struct streams *streams,
                           const struct address *from); /* NULL if unknown */

/* Allows bundles up to this total. Repeating a total asks for a sign of life. */
void stream_credit(struct stream *stream, uint64_t credit);
void stream_close(struct stream *stream);

/* ZeroMQ does not report a lost peer, but a send to one fails. Unless the stream has spoken within
 * so many seconds, this sends a sign of life; if that fails it closes the stream, and returns
 * false. */
bool stream_probe(struct stream *stream, double quiet_seconds);

/* Before a refusal, as the room may be held by trainers that have died. */
void streams_probe(struct streams *streams);

/* After a reload: ends the streams of revoked keys, and fits the rings to ring_memory. */
void streams_review(struct streams *streams);

/* Calls visit for each open stream, which it may close. */
void streams_each(struct streams *streams, void (*visit)(struct stream *stream, void *context),
                  void *context);

/* Call a few times a second: forgets idle streams and those whose peer is gone. */
void streams_tick(struct streams *streams);
void streams_close(struct streams *streams);
