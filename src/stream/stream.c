#include "stream/stream.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "stream/disk/residency.h"

static bool same_peer(const struct peer *a, const struct peer *b) {
    return a->size == b->size && memcmp(a->id, b->id, a->size) == 0;
}

/* The pointer that points to the peer's stream, or the NULL at the end of its bucket. */
static struct stream **link_to(struct streams *streams, const struct peer *peer) {
    struct stream **link = &streams->buckets[hash64(peer->id, peer->size) % STREAM_BUCKETS];
    while (*link && !same_peer(&(*link)->address.peer, peer)) link = &(*link)->next_in_bucket;
    return link;
}

struct stream *stream_find(struct streams *streams, const struct address *from) {
    struct stream *stream = *link_to(streams, &from->peer);
    return stream && stream->address.token == from->token ? stream : NULL;
}

void streams_each(struct streams *streams, void (*visit)(struct stream *stream, void *context),
                  void *context) {
    struct stream *stream = LIST_FIRST(&streams->newest_first);
    while (stream) {
        struct stream *next = LIST_NEXT(stream, link);
        visit(stream, context);
        stream = next;
    }
}

struct stream *stream_add(struct streams *streams, const struct address *from,
                          const struct plan *plan) {
    struct stream **link = link_to(streams, &from->peer);
    assert(!*link);
    struct stream *stream = malloc(sizeof *stream);
    if (!stream) return NULL;
    double now = clock_seconds();
    *stream = (struct stream){
        .streams = streams,
        .address = *from,
        .quota = quota_hold(&streams->quotas, &from->client, &streams->budget, streams->settings),
        .plan = *plan,
        .name = plan_name(plan),
        .planning = true,
        .heard_at = now,
        .sent_at = now,
    };
    if (stream->quota) stream->job_share = job_share_hold(&stream->quota->jobs, plan);
    if (!stream->job_share || !meter_start(&stream->meter, plan)) {
        if (stream->job_share) job_share_release(&stream->job_share);
        if (stream->quota) quota_release(&stream->quota);
        free(stream);
        return NULL;
    }
    stream->account.group = &stream->job_share->account;
    *link = stream;
    LIST_INSERT_HEAD(&streams->newest_first, stream, link);
    streams->count++;
    stream->quota->open_streams++;
    return stream;
}

/* ZeroMQ may keep a slot for as long as a trainer is stopped. That must not keep the index open, so
 * the plan goes as soon as the workers are done. */
static void free_if_unused(struct stream *stream) {
    assert(atomic_load(&stream->closed));
    assert(stream->ring.slots == stream->filling + stream->sending);
    if (stream->planning || stream->filling > 0 || stream->paging.is_reading) return;
    if (stream->paging.holds_single_reads) residency_release_single_reads(&stream->plan);
    stream->paging.holds_single_reads = false;
    plan_free(&stream->plan);
    if (stream->sending > 0) return;
    sharing_free(&stream->sharing, stream->streams->pool, &stream->streams->disposals);
    json_decref(stream->state);
    meter_free(&stream->meter);
    job_share_release(&stream->job_share);
    quota_release(&stream->quota);
    free(stream);
}

bool stream_has_ended(struct stream *stream) {
    if (!atomic_load(&stream->closed)) return false;
    free_if_unused(stream);
    return true;
}

const struct version *stream_hidden_part(const struct stream *stream, const json_t *client_names) {
    for (size_t i = 0; i < stream->plan.part_count; i++) {
        const struct version *version = stream->plan.parts[i].version;
        if (!dataset_admits(version->dataset, client_names)) return version;
    }
    return NULL;
}

void stream_close_ring(struct stream *stream) {
    stream->quota->open_bytes -= stream->reserved_bytes;
    stream->reserved_bytes = 0;
    stream->sending -= sharing_stop(&stream->sharing, &stream->ring);
    ring_close(&stream->ring);
}

void stream_close(struct stream *stream) {
    log_write(LOG_DEBUG, "%s: closed a stream of rank %" PRId64, stream->name.text,
              stream->plan.options.rank);
    struct stream **link = link_to(stream->streams, &stream->address.peer);
    assert(*link == stream);
    *link = stream->next_in_bucket;
    LIST_REMOVE(stream, link);
    stream->streams->count--;
    stream->quota->open_streams--;
    meter_ring_full(&stream->meter, false);
    atomic_store(&stream->closed, true);
    stream_close_ring(stream);
    free_if_unused(stream);
}

void stream_fail(struct stream *stream, const struct error *err) {
    router_send_error(stream->streams->router, &stream->address, err);
    stream_close(stream);
}

void stream_ask_to_reopen(struct stream *stream, const char *why) {
    struct error err;
    error_format(&err, -ECONNRESET, "the stream has ended: %s; open it again", why);
    stream_fail(stream, &err);
}

bool stream_ends_if_damaged(struct stream *stream) {
    if (!plan_is_damaged(&stream->plan)) return false;
    stream_ask_to_reopen(stream, "its index is being checked");
    return true;
}

void stream_close_peer(struct streams *streams, const struct peer *peer) {
    struct stream *stream = *link_to(streams, peer);
    if (stream) stream_close(stream);
}

static void close_stream(struct stream *stream, void *context) {
    (void)context;
    stream_close(stream);
}

void streams_close(struct streams *streams) {
    streams_each(streams, close_stream, NULL);
    assert(streams->count == 0);
}
