#include "stream/stream.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "batch/state.h"
#include "stream/fd_limit.h"
#include "wire/message.h"

/* The first bundle has one batch, for a quick start, and each next one so many times more. */
enum { BUNDLE_GROWTH = 8 };

/* How long a stream may be quiet before it is probed: as a routine, and when room is short. */
static const double ROUTINE_PROBE_SECONDS = 1;
static const double URGENT_PROBE_SECONDS = 0.1;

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
    for (size_t i = 0; i < STREAM_BUCKETS; i++) {
        struct stream *stream = streams->buckets[i];
        while (stream) {
            struct stream *next = stream->next_in_bucket;
            visit(stream, context);
            stream = next;
        }
    }
}

static void free_if_unused(struct stream *stream) {
    assert(atomic_load(&stream->closed));
    assert(stream->ring.slots == stream->filling + stream->sending);
    if (stream->planning || stream->ring.slots > 0) return;
    sharing_free(&stream->sharing);
    plan_free(&stream->plan);
    json_decref(stream->start_state);
    free(stream);
}

void stream_close(struct stream *stream) {
    log_write(LOG_DEBUG, "%s: closed a stream of rank %" PRId64, stream->plan.version->name,
              stream->plan.options.rank);
    struct stream **link = link_to(stream->streams, &stream->address.peer);
    assert(*link == stream);
    *link = stream->next_in_bucket;
    stream->streams->count--;
    meter_ring_full(&stream->meter, false);
    atomic_store(&stream->closed, true);
    stream->sending -= sharing_stop(&stream->sharing, &stream->ring);
    ring_close(&stream->ring);
    free_if_unused(stream);
}

void stream_close_peer(struct streams *streams, const struct peer *peer) {
    struct stream *stream = *link_to(streams, peer);
    if (stream) stream_close(stream);
}

/* Closes the stream, and returns false, if the peer cannot be reached. A client that is still there
 * learns so from its next credit, and reopens. */
static bool send_or_close(struct stream *stream, const char *type, json_t *fields,
                          const struct payload *payload) {
    stream->sent_at = clock_seconds();
    if (router_send(stream->streams->router, &stream->address, type, fields, payload)) return true;
    stream_close(stream);
    return false;
}

static bool send_alive(struct stream *stream) {
    return send_or_close(stream, "alive", json_object(), NULL);
}

static void advance(struct stream *stream);

static void after_slot_came_back(struct stream *stream) {
    if (atomic_load(&stream->closed))
        free_if_unused(stream);
    else
        advance(stream);
}

static void on_sent(struct mail *mail) {
    struct slot *slot = CONTAINER_OF(mail, struct slot, mail);
    struct stream *stream = slot->owner;
    assert(stream->sending > 0);
    stream->sending--;
    ring_return(&stream->ring, slot);
    after_slot_came_back(stream);
}

/* Runs on ZeroMQ's thread or on the loop's, perhaps long after the stream was closed. */
static void release_slot(void *data, void *context) {
    (void)data;
    struct slot *slot = context;
    mailbox_post(atomic_load(&slot->return_to), &slot->mail, on_sent);
}

/* Returns false if the stream was closed. */
static bool send_slot(struct stream *stream, struct slot *slot) {
    const struct bundle *bundle = &slot->bundle;
    assert(bundle->start.epoch == stream->next_send.epoch);
    assert(bundle->start.position == stream->next_send.position);
    stream->sent++;
    stream->sending++;
    stream->next_send = plan_advance(&stream->plan, bundle->start, bundle->count);
    if (cursor_before(stream->furthest_sent, stream->next_send)) {
        stream->furthest_sent = stream->next_send;
        meter_sent(&stream->meter, bundle_rows(bundle, &stream->plan), bundle->size);
    }

    json_t *header = bundle_header(bundle, &stream->plan);
    if (sharing_is_on(&stream->sharing)) {
        header = sharing_lend(&stream->sharing, &stream->ring, slot, header);
        return send_or_close(stream, "data", header, NULL);
    }

    struct payload payload = {
        .data = bundle->data, .size = bundle->size, .release = release_slot, .context = slot};
    atomic_store(&slot->return_to, stream->streams->mailbox);
    return send_or_close(stream, "data", header, &payload);
}

/* No more than the reserved slots go to ZeroMQ, so the extra ones can be freed even if the trainer
 * has stopped. More may be lent while there is room, since a loan can be recalled. */
static bool may_send(const struct stream *stream) {
    if (stream->sent == stream->credit) return false;
    if (stream->sending < RING_RESERVED) return true;
    return sharing_is_on(&stream->sharing) && !ring_budget_exceeded(&stream->streams->budget);
}

/* Returns false if the stream was closed. */
static bool send_ready_slots(struct stream *stream) {
    while (may_send(stream)) {
        struct slot *slot = ring_take(&stream->ring);
        if (!slot) break;
        if (!send_slot(stream, slot)) return false;
    }
    return true;
}

static void on_filled(struct mail *mail) {
    struct slot *slot = CONTAINER_OF(mail, struct slot, mail);
    struct stream *stream = slot->owner;
    assert(stream->filling > 0);
    bool failed = !slot->has_pages && !atomic_load(&stream->closed);
    stream->filling--;
    ring_filled(&stream->ring, slot);
    if (failed) {
        struct error err;
        error_format(&err, -ENOMEM, "the daemon is out of memory for this stream's ring");
        router_send_error(stream->streams->router, &stream->address, &err);
        stream_close(stream);
        return;
    }
    after_slot_came_back(stream);
}

/* Runs on a worker. */
static void fill_slot(struct pool_job *job) {
    struct slot *slot = CONTAINER_OF(job, struct slot, job);
    struct stream *stream = slot->owner;
    if (!atomic_load(&stream->closed) && ring_prepare_slot(&stream->ring, slot))
        bundle_fill(&slot->bundle, &stream->plan);
    mailbox_post(stream->streams->mailbox, &slot->mail, on_filled);
}

static void start_filling(struct stream *stream, struct slot *slot) {
    uint64_t steps_left = plan_steps_left(&stream->plan, stream->next_fill.position);
    slot->bundle.start = stream->next_fill;
    slot->bundle.count = MIN(stream->next_batches, steps_left);
    stream->next_fill = plan_advance(&stream->plan, stream->next_fill, slot->bundle.count);
    stream->next_batches = MIN(BUNDLE_GROWTH * stream->next_batches, stream->sizes.bundle_batches);
    stream->filling++;
    slot->owner = stream;
    slot->job.run = fill_slot;
    pool_submit(stream->streams->pool, &slot->job);
}

/* A stream queues at most a job for each worker and one more, so that streams take turns. */
static void fill_ahead(struct stream *stream) {
    size_t most_jobs = (size_t)stream->streams->settings->threads + 1;
    while (stream->filling < most_jobs) {
        struct slot *slot = ring_claim(&stream->ring);
        if (!slot) break;
        start_filling(stream, slot);
    }
}

/* Frees this stream's extra slots until all rings together fit in ring_memory. */
static void shrink_ring(struct stream *stream, void *context) {
    (void)context;
    ring_shrink(&stream->ring, &stream->next_fill);
    if (stream->sending <= RING_RESERVED || !ring_budget_exceeded(&stream->streams->budget)) return;
    stream->next_send = sharing_recall(&stream->sharing, &stream->ring);
    stream->sending = 0;
    ring_shrink(&stream->ring, &stream->next_fill);
}

/* Does all that can be done now: sends what is ready, and has free slots filled. */
static void advance(struct stream *stream) {
    if (stream->planning) return;
    shrink_ring(stream, NULL);
    if (!send_ready_slots(stream)) return;
    fill_ahead(stream);
    meter_ring_full(&stream->meter, stream->filling == 0);
}

void stream_credit(struct stream *stream, uint64_t credit, uint64_t returned) {
    stream->heard_at = clock_seconds();
    size_t taken_back = sharing_take_back(&stream->sharing, &stream->ring, returned);
    stream->sending -= taken_back;
    bool is_repeat = credit <= stream->credit && taken_back == 0;
    if (is_repeat && !send_alive(stream)) return;
    stream->credit = MAX(stream->credit, credit);
    advance(stream);
}

size_t stream_ready_slots(const struct stream *stream) {
    return ring_ready(&stream->ring) + (sharing_is_on(&stream->sharing) ? stream->sending : 0);
}

/* A trainer that holds bundles in shared memory has work, however much credit is left. */
bool stream_waits_for_daemon(const struct stream *stream) {
    if (stream->planning) return true;
    return may_send(stream) && (!sharing_is_on(&stream->sharing) || stream->sending == 0);
}

int streams_check_descriptors(const struct streams *streams, struct error *err) {
    return fd_limit_check(streams->count, handover_waiting(router_handover(streams->router)), err);
}

/* If this fails, the stream uses the socket. */
static int start_sharing(struct stream *stream, struct error *err) {
    struct streams *streams = stream->streams;
    struct stream_sizes sizes =
        sizing_choose(&stream->plan, streams->settings, streams->count, true);
    TRY(sharing_start(&stream->sharing, sizes.ring, router_handover(streams->router), err));
    sizes.ring.shared = &stream->sharing.memory;
    stream->sizes = sizes;
    return 0;
}

/* Sets why_not_shared if the client has asked for shared memory in vain. */
static int open_ring(struct stream *stream, struct error *why_not_shared, struct error *err) {
    struct streams *streams = stream->streams;
    if (!stream->wants_sharing || start_sharing(stream, why_not_shared) < 0)
        stream->sizes = sizing_choose(&stream->plan, streams->settings, streams->count, false);
    stream->next_batches = 1;
    TRY(ring_open(&stream->ring, &streams->budget, stream->sizes.ring, err));
    if (ring_budget_exceeded(&streams->budget)) streams_each(streams, shrink_ring, NULL);
    return 0;
}

/* The fields of the protocol's opened message. */
static json_t *opened_fields(const struct stream *stream, const struct error *why_not_shared) {
    const struct plan *plan = &stream->plan;
    json_t *shared_memory = NULL;
    if (sharing_is_on(&stream->sharing)) {
        shared_memory = sharing_describe(&stream->sharing);
        if (!shared_memory) return NULL;
    }
    // clang-format off
    return json_pack("{sO so so sI sI sI sI so* ss*}",
                     "info", plan->version->info,
                     "columns", layout_describe(&plan->layout),
                     "state", state_write(plan, stream->next_fill),
                     "samples", (json_int_t)plan->kind_plan.samples,
                     "steps", (json_int_t)plan_steps_left(plan, 0),
                     "window", (json_int_t)stream->sizes.window,
                     "bundle_size", (json_int_t)stream->sizes.ring.data_size,
                     "shared_memory", shared_memory,
                     "no_shared_memory", why_not_shared->code ? why_not_shared->message : NULL);
    // clang-format on
}

/* The steps of opening that need a prepared plan. */
static int finish_opening(struct stream *stream, struct error *why_not_shared, struct error *err) {
    TRY(stream->plan_rc);
    if (stream->start_state)
        TRY(state_read(&stream->plan, stream->start_state, &stream->next_fill, err));
    stream->next_send = stream->next_fill;
    return open_ring(stream, why_not_shared, err);
}

static void on_planned(struct mail *mail) {
    struct stream *stream = CONTAINER_OF(mail, struct stream, mail);
    struct streams *streams = stream->streams;
    assert(stream->planning);
    stream->planning = false;
    if (atomic_load(&stream->closed)) {
        free_if_unused(stream);
        return;
    }
    struct error why_not_shared = {0};
    int rc = finish_opening(stream, &why_not_shared, &stream->plan_error);
    if (rc < 0) {
        router_send_error(streams->router, &stream->address, &stream->plan_error);
        stream_close(stream);
        if (rc == -EBUSY) streams_probe(streams); /* so that the client's next try may find room */
        return;
    }
    stream->heard_at = clock_seconds();
    log_write(LOG_DEBUG, "%s: opened a stream with %s", stream->plan.version->name,
              options_show(stream->plan.resolved).text);
    if (send_or_close(stream, "opened", opened_fields(stream, &why_not_shared), NULL))
        advance(stream);
}

/* Runs on a worker. */
static void prepare_plan(struct pool_job *job) {
    struct stream *stream = CONTAINER_OF(job, struct stream, job);
    if (!atomic_load(&stream->closed))
        stream->plan_rc = plan_prepare(&stream->plan, &stream->plan_error);
    mailbox_post(stream->streams->mailbox, &stream->mail, on_planned);
}

int stream_open(struct streams *streams, const struct address *from, const struct plan *plan,
                const json_t *request, struct error *err) {
    struct stream **link = link_to(streams, &from->peer);
    assert(!*link);
    struct stream *stream = malloc(sizeof *stream);
    if (!stream) return error_memory(err);
    double now = clock_seconds();
    json_t *state = json_object_get(request, "state");
    *stream = (struct stream){.streams = streams,
                              .address = *from,
                              .plan = *plan,
                              .start_state = json_is_null(state) ? NULL : json_incref(state),
                              .planning = true,
                              .wants_sharing = strcmp(wire_text(request, "transport"), "shm") == 0,
                              .job.run = prepare_plan,
                              .credit = (uint64_t)MAX(wire_int(request, "credit"), 0),
                              .heard_at = now,
                              .sent_at = now};
    *link = stream;
    streams->count++;
    meter_start(&stream->meter, &plan->version->dataset->totals[plan->kind_plan.split]);
    pool_submit(streams->pool, &stream->job);
    return 0;
}

bool stream_probe(struct stream *stream, double quiet_seconds) {
    if (clock_seconds() - stream->sent_at < quiet_seconds) return true;
    return send_alive(stream);
}

static void probe_urgently(struct stream *stream, void *context) {
    (void)context;
    stream_probe(stream, URGENT_PROBE_SECONDS);
}

void streams_probe(struct streams *streams) {
    streams_each(streams, probe_urgently, NULL);
}

static void close_if_revoked(struct stream *stream, void *context) {
    (void)context;
    struct error err;
    if (router_check_key(stream->streams->router, &stream->address, &err) == 0) return;
    log_write(LOG_INFO, "%s: ended a stream of the revoked key %s", stream->plan.version->name,
              stream->address.key.text);
    router_send_error(stream->streams->router, &stream->address, &err);
    stream_close(stream);
}

void streams_review(struct streams *streams) {
    streams->budget.limit = (size_t)streams->settings->ring_memory;
    streams_each(streams, close_if_revoked, NULL);
    streams_each(streams, shrink_ring, NULL);
}

static void tick(struct stream *stream, void *context) {
    (void)context;
    double now = clock_seconds();
    meter_tick(&stream->meter);
    dataset_note_use(stream->plan.version);
    /* A trainer that waits for a worker is not idle. */
    bool awaits_fill = stream->filling > 0 && stream->sent < stream->credit;
    if (stream->planning || awaits_fill) stream->heard_at = now;
    double silent_seconds = now - stream->heard_at;
    bool idle = silent_seconds * 1000 >= (double)stream->streams->settings->idle_timeout_ms;
    if (idle)
        stream_close(stream);
    else
        stream_probe(stream, ROUTINE_PROBE_SECONDS);
}

void streams_tick(struct streams *streams) {
    streams_each(streams, tick, NULL);
    handover_tick(router_handover(streams->router));
}

static void close_stream(struct stream *stream, void *context) {
    (void)context;
    stream_close(stream);
}

void streams_close(struct streams *streams) {
    streams_each(streams, close_stream, NULL);
    assert(streams->count == 0);
}
