/* flow: keeps a stream's slots going round. It has free ones filled, and sends the ready ones in
 * order as far as the client's credit allows. Any function here may close the stream. Loop thread
 * only. */
#pragma once
#include "stream/stream.h"

/* Sends the protocol's opened message with these fields, and starts to fill the open ring. */
void flow_start(struct stream *stream, struct cursor start, json_t *opened);

/* Allows bundles up to the total credit, and takes back slots up to the total returned. Repeating
 * both totals asks for a sign of life. */
void flow_credit(struct stream *stream, uint64_t credit, uint64_t returned);

/* Finds out whether the peer is still there. ZeroMQ does not report a lost peer, but a send to one
 * fails. So unless something was sent within quiet_seconds, this sends a sign of life. If that
 * fails, it closes the stream and returns false. */
bool flow_probe(struct stream *stream, double quiet_seconds);

/* Frees the extra slots of all streams, until no budget is exceeded. */
void flow_shrink_rings(struct streams *streams);

/* The number of slots with a bundle that the trainer has yet to take. */
size_t flow_ready_slots(const struct stream *stream);

/* Whether the stream would send a bundle now if it had one. */
bool flow_waits_for_daemon(const struct stream *stream);
