#include "stream/stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "batch/state.h"
#include "wire/message.h"

enum {
    /* A message costs the same work at any size, so small batches travel together. */
    BUNDLE_SIZE = 1 << 20,
    BUNDLE_BATCHES = 1024,
    /* What a ring, and a client's queue, should stay within when bundles are not larger. */
    RING_SIZE = 4 << 20,
    WINDOW_SIZE = 6 << 20,
    MOST_WINDOW = 8,
};

static struct stream **link_of(struct streams *streams, const struct peer *peer) {
    struct stream **link = &streams->buckets[hash64(peer->id, peer->size) % STREAM_BUCKETS];
    while (*link && ((*link)->address.peer.size != peer->size ||
                     memcmp((*link)->address.peer.id, peer->id, peer->size) != 0))
        link = &(*link)->next;
    return link;
}

struct stream *stream_find(struct streams *streams, const struct address *from) {
    struct stream *stream = *link_of(streams, &from->peer);
    return stream && stream->address.token == from->token ? stream : NULL;
}

void streams_each(struct streams *streams, void (*visit)(struct stream *stream, void *context),
                  void *context) {
    for (size_t i = 0; i < STREAM_BUCKETS; i++) {
        for (struct stream *stream = streams->buckets[i], *next; stream; stream = next) {
            next = stream->next;
            visit(stream, context);
        }
    }
}

static void free_if_done(struct stream *stream) {
    if (stream->planning || stream->ring.slots) return;
    plan_free(&stream->plan);
    json_decref(stream->state);
    free(stream);
}

void stream_close(struct stream *stream) {
    log_write(LOG_DEBUG, "%s: closed a stream of rank %" PRId64, stream->plan.version->name,
              stream->plan.options.rank);
    *link_of(stream->streams, &stream->address.peer) = stream->next;
    stream->streams->count--;
    meter_ring_full(&stream->meter, false);
    atomic_store(&stream->closed, true);
    ring_close(&stream->ring);
    free_if_done(stream);
}

/* Closes the stream, and returns false, if the peer cannot be reached. A client that is still there
 * learns so from its next credit, and reopens. */
static bool speak(struct stream *stream, const char *type, json_t *fields,
                  const struct payload *payload) {
    stream->spoke_at = clock_seconds();
    if (router_send(stream->streams->router, &stream->address, type, fields, payload)) return true;
    stream_close(stream);
    return false;
}

static void pump(struct stream *stream);

static void carry_on(struct stream *stream) {
    if (atomic_load(&stream->closed))
        free_if_done(stream);
    else
        pump(stream);
}

static void on_sent(struct mail *mail) {
    struct slot *slot = CONTAINER_OF(mail, struct slot, mail);
    struct stream *stream = slot->owner;
    stream->sending--;
    ring_return(&stream->ring, slot);
    carry_on(stream);
}

/* On ZeroMQ's thread or on the loop's, perhaps long after the stream was closed. */
static void release_slot(void *data, void *context) {
    (void)data;
    struct slot *slot = context;
    mailbox_post(atomic_load(&slot->return_to), &slot->mail, on_sent);
}

static void on_filled(struct mail *mail) {
    struct slot *slot = CONTAINER_OF(mail, struct slot, mail);
    struct stream *stream = slot->owner;
    stream->filling--;
    ring_filled(&stream->ring, slot);
    carry_on(stream);
}

/* On a worker. */
static void fill_slot(struct pool_job *job) {
    struct slot *slot = CONTAINER_OF(job, struct slot, job);
    struct stream *stream = slot->owner;
    if (!atomic_load(&stream->closed)) bundle_fill(&slot->bundle, &stream->plan);
    mailbox_post(stream->streams->mailbox, &slot->mail, on_filled);
}

/* Only the reserved slots go to ZeroMQ, so a stopped trainer cannot sit on a loan. */
static bool send_ready(struct stream *stream) {
    for (struct slot *slot; stream->sent < stream->credit && stream->sending < RING_RESERVED &&
                            (slot = ring_take(&stream->ring));) {
        const struct bundle *bundle = &slot->bundle;
        stream->sent++, stream->sending++;
        meter_sent(&stream->meter, bundle_rows(bundle, &stream->plan), bundle->size);
        stream->next_send = plan_advance(&stream->plan, bundle->start, bundle->count);
        json_t *header = bundle_header(bundle, &stream->plan);
        struct payload payload = {bundle->data, bundle->size, release_slot, slot};
        atomic_store(&slot->return_to, stream->streams->mailbox);
        if (!speak(stream, "data", header, &payload)) return false;
    }
    return true;
}

/* A stream queues a job for each worker and one more, so the pool's queue takes streams in turn. */
static void fill_ahead(struct stream *stream) {
    size_t most = (size_t)stream->streams->settings->threads + 1;
    for (struct slot *slot; stream->filling < most && (slot = ring_claim(&stream->ring));
         stream->filling++) {
        slot->owner = stream;
        slot->bundle.scratch =
            slot->bundle.data + bundle_data_size(&stream->plan, stream->bundle_batches);
        slot->job.run = fill_slot;
        slot->bundle.start = stream->next_fill;
        slot->bundle.count =
            MIN(stream->next_batches, plan_steps_left(&stream->plan, stream->next_fill.position));
        stream->next_fill = plan_advance(&stream->plan, stream->next_fill, slot->bundle.count);
        stream->next_batches = MIN(8 * stream->next_batches, stream->bundle_batches);
        pool_submit(stream->streams->pool, &slot->job);
    }
}

static void pump(struct stream *stream) {
    if (stream->planning || !send_ready(stream)) return;
    ring_shed(&stream->ring, &stream->next_fill);
    fill_ahead(stream);
    meter_ring_full(&stream->meter, !stream->filling);
}

void stream_credit(struct stream *stream, uint64_t credit) {
    stream->heard_at = clock_seconds();
    if (credit <= stream->credit) {
        speak(stream, "alive", json_object(), NULL);
        return;
    }
    stream->credit = credit;
    pump(stream);
}

bool stream_probe(struct stream *stream, double quiet_seconds) {
    return clock_seconds() - stream->spoke_at < quiet_seconds ||
           speak(stream, "alive", json_object(), NULL);
}

static void probe(struct stream *stream, void *context) {
    (void)context;
    stream_probe(stream, 0.1);
}

void streams_probe(struct streams *streams) {
    streams_each(streams, probe, NULL);
}

static void shed(struct stream *stream, void *context) {
    (void)context;
    ring_shed(&stream->ring, &stream->next_fill);
}

static void review(struct stream *stream, void *context) {
    struct error err;
    shed(stream, context);
    if (router_check_key(stream->streams->router, &stream->address, &err) == 0) return;
    log_write(LOG_INFO, "%s: ended a stream of the revoked key %s", stream->plan.version->name,
              stream->address.key.text);
    router_send_error(stream->streams->router, &stream->address, &err);
    stream_close(stream);
}

void streams_review(struct streams *streams) {
    streams->budget.limit = (size_t)streams->settings->ring_memory;
    streams_each(streams, review, NULL);
}

static size_t clamp(size_t value, size_t low, size_t high) {
    return MAX(low, MIN(value, high));
}

static int open_ring(struct stream *stream, struct error *err) {
    struct streams *streams = stream->streams;
    struct ring_budget *budget = &streams->budget;
    const struct plan *plan = &stream->plan;
    /* Bundles are so small that max_streams of small batches fit. Of those, the first sixty-fourth
     * get twice their share, as there are seldom more. */
    size_t most = (size_t)streams->settings->max_streams,
           share = budget->limit / RING_RESERVED / most;
    size_t bundle_size =
        MIN(BUNDLE_SIZE, 64 * streams->count <= most ? 2 * share : share - share / 32);
    stream->bundle_batches = clamp(bundle_size / plan->layout.largest_size, 1,
                                   MIN(BUNDLE_BATCHES, plan_steps_left(plan, 0)));
    stream->next_batches = 1; /* for a quick start */
    size_t slot_size = bundle_data_size(plan, stream->bundle_batches) +
                       bundle_scratch_size(plan, stream->bundle_batches);
    size_t slots = clamp(RING_SIZE / slot_size, RING_RESERVED + 2,
                         (size_t)streams->settings->threads + RING_RESERVED + 2);
    TRY(ring_open(&stream->ring, budget, slot_size, slots, err));
    if (budget->reserved + budget->lent > budget->limit) streams_each(streams, shed, NULL);
    return 0;
}

static json_t *opened_fields(const struct stream *stream) {
    const struct plan *plan = &stream->plan;
    return json_pack("{sOsososIsIsIsI}", "info", plan->version->info, "columns",
                     layout_describe(&plan->layout), "state", state_write(plan, stream->next_fill),
                     "samples", (json_int_t)plan->kind_plan.samples, "steps",
                     (json_int_t)plan_steps_left(plan, 0), "window",
                     (json_int_t)clamp(WINDOW_SIZE / stream->ring.slot_size, 2, MOST_WINDOW),
                     "bundle_size", (json_int_t)stream->ring.slot_size);
}

static void on_planned(struct mail *mail) {
    struct stream *stream = CONTAINER_OF(mail, struct stream, mail);
    struct streams *streams = stream->streams;
    stream->planning = false;
    if (atomic_load(&stream->closed)) {
        free_if_done(stream);
        return;
    }
    int rc = stream->plan_rc;
    if (!rc && stream->state)
        rc = state_read(&stream->plan, stream->state, &stream->next_fill, &stream->plan_error);
    if (!rc) rc = open_ring(stream, &stream->plan_error);
    if (rc < 0) {
        router_send_error(streams->router, &stream->address, &stream->plan_error);
        stream_close(stream);
        if (rc == -EBUSY) streams_probe(streams);
        return;
    }
    stream->next_send = stream->next_fill;
    stream->heard_at = clock_seconds();
    log_write(LOG_DEBUG, "%s: opened a stream with %s", stream->plan.version->name,
              options_show(stream->plan.resolved).text);
    if (speak(stream, "opened", opened_fields(stream), NULL)) pump(stream);
}

/* On a worker. */
static void make_plan(struct pool_job *job) {
    struct stream *stream = CONTAINER_OF(job, struct stream, job);
    if (!atomic_load(&stream->closed))
        stream->plan_rc = plan_prepare(&stream->plan, &stream->plan_error);
    mailbox_post(stream->streams->mailbox, &stream->mail, on_planned);
}

void stream_close_peer(struct streams *streams, const struct peer *peer) {
    struct stream *stream = *link_of(streams, peer);
    if (stream) stream_close(stream);
}

int stream_open(struct streams *streams, const struct address *from, const struct plan *plan,
                const json_t *request, struct error *err) {
    struct stream *stream = malloc(sizeof *stream);
    if (!stream) return error_memory(err);
    double now = clock_seconds();
    json_t *state = json_object_get(request, "state");
    *stream = (struct stream){.streams = streams,
                              .address = *from,
                              .plan = *plan,
                              .state = json_is_null(state) ? NULL : json_incref(state),
                              .job.run = make_plan,
                              .credit = (uint64_t)MAX(wire_int(request, "credit"), 0),
                              .heard_at = now,
                              .spoke_at = now};
    *link_of(streams, &from->peer) = stream;
    streams->count++;
    meter_start(&stream->meter, &plan->version->dataset->totals[plan->kind_plan.split]);
    stream->planning = true;
    pool_submit(streams->pool, &stream->job);
    return 0;
}

static void tick(struct stream *stream, void *context) {
    (void)context;
    double now = clock_seconds();
    meter_tick(&stream->meter);
    dataset_note_use(stream->plan.version);
    /* A trainer that waits for a worker is not idle. */
    if (stream->planning || (stream->filling && stream->sent < stream->credit))
        stream->heard_at = now;
    if ((now - stream->heard_at) * 1000 >= (double)stream->streams->settings->idle_timeout_ms)
        stream_close(stream);
    else
        stream_probe(stream, 1);
}

void streams_tick(struct streams *streams) {
    streams_each(streams, tick, NULL);
}

static void close_one(struct stream *stream, void *context) {
    (void)context;
    stream_close(stream);
}

void streams_close(struct streams *streams) {
    streams_each(streams, close_one, NULL);
}
