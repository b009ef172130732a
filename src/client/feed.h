/* feed: a stream's conversation with the daemon. It opens the stream, grants credit for bundles,
 * and opens the stream again whenever the daemon has lost it (see "Recovery" in docs/protocol.md).
 *
 * A feed does not keep the trainer's place: the caller says where each bundle must start. A stream
 * owns its feed, and one thread at a time may use it. */
#pragma once
#include "client/batch.h"
#include "client/transport.h"

/* A place in a stream. */
struct cursor {
    int64_t epoch;
    int64_t position; /* in the epoch, in samples over all ranks */
};

struct feed {
    struct link link;
    struct transport transport;
    json_t *dataset; /* its name */
    size_t rank;
    json_t *options;           /* for the daemon */
    json_t *infer_fingerprint; /* that every replica must have; NULL if that does not matter */
    json_t *opened;            /* the header of the last "opened" reply */
    struct cursor next_bundle; /* where the last bundle ends */
    bool was_put_off; /* the daemon has answered feed_keep_alive's last open that it must wait */
    double keep_alive_at; /* by clock_seconds */

    /* These are totals since the last open. */
    int64_t received;        /* bundles */
    int64_t credit;          /* bundles that the daemon has been allowed to send */
    double waited_seconds;   /* for bundles to arrive */
    double reported_seconds; /* waited_seconds when credit was last granted */
};

/* Opens a stream at the start of epoch 0, with the user's "name=value" options. feed must be
 * zeroed. Call feed_free after success or failure. */
int feed_init(struct feed *feed, const char *dataset, const char *const *options,
              struct error *err);
void feed_free(struct feed *feed);

/* Where the daemon started the stream at the last open. */
struct cursor feed_opened_at(const struct feed *feed);

/* The state for any place, which the caller releases. NULL if memory runs out. */
json_t *feed_state(const struct feed *feed, struct cursor cursor);

/* Opens the stream again at a state, which it borrows and the daemon checks. feed_opened_at then
 * tells where that is. After a failure the feed is disconnected, and still usable. */
int feed_seek(struct feed *feed, json_t *state, struct error *err);

/* The same, for a place in this stream. */
int feed_seek_cursor(struct feed *feed, struct cursor cursor, struct error *err);

/* Opens a mixture again at a place, with new weights. After a failure it has the old ones. */
int feed_change_weights(struct feed *feed, struct cursor cursor, const char *weights,
                        struct error *err);

/* Call it for each later batch of a bundle. Now and then it tells the daemon that the trainer is
 * still there, since a bundle may last for longer than idle_timeout. If the daemon has lost the
 * stream, it opens that again. */
void feed_keep_alive(struct feed *feed);

/* Gets the bundle that starts at the cursor, which is quick if it follows the bundle before.
 * *bundle must be NULL, and stays so after a failure. */
int feed_bundle_at(struct feed *feed, struct cursor cursor, received_bundle_t **bundle,
                   struct error *err);
