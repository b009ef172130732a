#include "stream/flow.h"

#include <assert.h>

#include "base/clock.h"
#include "stream/disk/paging.h"
#include "stream/ring_setup.h"

/* The first bundle has one batch, for a quick start, and each next one so many times more. */
enum { BUNDLE_GROWTH = 8 };

static void advance(struct stream *stream);
static void submit_slot(struct stream *stream, struct slot *slot);

/* Closes the stream, and returns false, if the peer cannot be reached. A client that is still there
 * learns so from its next credit, and reopens. */
static bool send_or_close(struct stream *stream, const char *type, json_t *fields,
                          const struct payload *payload) {
    stream->sent_at = clock_seconds();
    if (router_send(stream->streams->router, &stream->address, type, fields, payload)) return true;
    stream_close(stream);
    return false;
}

bool flow_probe(struct stream *stream, double quiet_seconds) {
    double now = clock_seconds();
    if (now - stream->sent_at < quiet_seconds) return true;
    stream->sent_at = now;
    if (router_send_alive(stream->streams->router, &stream->address)) return true;
    stream_close(stream);
    return false;
}

static void on_sent(struct mail *mail) {
    struct slot *slot = CONTAINER_OF(mail, struct slot, mail);
    struct stream *stream = slot->owner;
    assert(stream->sending > 0);
    stream->sending--;
    ring_return(&stream->ring, slot);
    if (!stream_has_ended(stream)) advance(stream);
}

/* Runs on ZeroMQ's thread or on the loop's, perhaps long after the stream was closed. */
static void release_slot(void *data, void *context) {
    (void)data;
    struct slot *slot = context;
    mailbox_post(atomic_load(&slot->return_to), &slot->mail, on_sent);
}

/* Tells the client of its new ring, in a data message. Returns that header, or releases it and
 * returns NULL if out of memory. */
static json_t *add_new_ring(struct stream *stream, json_t *header) {
    stream->has_grown = false;
    json_t *ring = json_pack("{sI}", "bundle_size", (json_int_t)stream->sizes.ring.data_size);
    bool is_whole =
        !sharing_is_on(&stream->sharing) ||
        json_object_set_new(ring, "shared_memory", sharing_describe(&stream->sharing)) == 0;
    if (json_object_set_new(header, "grown", ring) == 0 && is_whole) return header;
    json_decref(header);
    return NULL;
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
        meter_sent(&stream->meter, bundle, &stream->plan);
    }

    json_t *header = bundle_header(bundle, &stream->plan);
    if (stream->has_grown) header = add_new_ring(stream, header);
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
    return sharing_is_on(&stream->sharing) && !ring_budget_exceeded(&stream->quota->budget);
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

/* A bundle that came out shorter than planned leaves a gap before the later ones, so they are
 * filled again. */
static void accept_bundle(struct stream *stream, const struct slot *slot) {
    const struct bundle *bundle = &slot->bundle;
    if (bundle->count > 0)
        stream->full_batches = sizing_full_count(&stream->sizes, &stream->plan, bundle);
    if (!bundle->overflow) return;
    ring_drop_after(&stream->ring, slot);
    stream->next_fill = plan_advance(&stream->plan, bundle->start, bundle->count);
    stream->next_batches = 1;
    stream->outgrown_by = bundle->count == 0 ? bundle->overflow : 0;
    if (stream->outgrown_by) ring_drop_newest(&stream->ring);
}

static void on_filled(struct mail *mail) {
    struct slot *slot = CONTAINER_OF(mail, struct slot, mail);
    struct stream *stream = slot->owner;
    assert(stream->filling > 0);
    bool is_wanted = !atomic_load(&slot->unwanted);
    if (!atomic_load(&stream->closed)) paging_note_slot(stream);
    if (atomic_exchange(&slot->is_interrupted, false) && is_wanted) {
        submit_slot(stream, slot);
        return;
    }
    stream->filling--;
    ring_filled(&stream->ring, slot);
    if (stream_has_ended(stream)) return;
    if (atomic_load(&stream->filler.out_of_memory)) {
        struct error err;
        error_format(&err, -ENOMEM, "the daemon is out of memory for this stream's ring");
        stream_fail(stream, &err);
        return;
    }
    if (stream_ends_if_damaged(stream)) return;
    if (is_wanted) accept_bundle(stream, slot);
    advance(stream);
}

/* These two run on a worker. */
static enum pool_progress fill_slice(struct pool_job *job) {
    struct slot *slot = CONTAINER_OF(job, struct slot, job);
    struct stream *stream = slot->owner;
    if (!slot->is_cold && !disk_use_is_due(&stream->paging.use))
        return slot_filler_run(&stream->filler, slot);
    struct disk_mark mark = disk_use_mark();
    enum pool_progress progress = slot_filler_run(&stream->filler, slot);
    bool has_used_disk = disk_use_add(&stream->paging.use, mark);
    if (!has_used_disk || slot->is_cold || progress == POOL_FINISHED) return progress;
    atomic_store(&slot->is_interrupted, true); /* so that it goes on in the other pool */
    return POOL_FINISHED;
}

static void hand_back(struct pool_job *job) {
    struct slot *slot = CONTAINER_OF(job, struct slot, job);
    struct stream *stream = slot->owner;
    mailbox_post(stream->streams->mailbox, &slot->mail, on_filled);
}

static void submit_slot(struct stream *stream, struct slot *slot) {
    slot->owner = stream;
    slot->is_cold = stream->paging.is_cold;
    slot->job = (struct pool_job){.run_slice = fill_slice, .done = hand_back};
    paging_submit(stream, &slot->job);
}

/* The batches that the next slot is to have, unless the epoch ends before. */
static uint64_t wanted_batches(const struct stream *stream) {
    return MIN(stream->next_batches, stream->full_batches);
}

static void start_filling(struct stream *stream, struct slot *slot, uint64_t count) {
    slot_filler_begin(&stream->filler, slot, stream->next_fill, count);
    stream->next_fill = plan_advance(&stream->plan, stream->next_fill, count);
    stream->next_batches = BUNDLE_GROWTH * wanted_batches(stream);
    stream->filling++;
    submit_slot(stream, slot);
}

/* A job for each worker and one more keeps all of them busy. */
static void fill_ahead(struct stream *stream) {
    size_t most_jobs = (size_t)stream->streams->settings->threads + 1;
    while (stream->filling < most_jobs && !stream->outgrown_by) {
        paging_read_ahead(stream);
        uint64_t steps_left = plan_steps_left(&stream->plan, stream->next_fill.position);
        uint64_t count = paging_allow(stream, MIN(wanted_batches(stream), steps_left));
        struct slot *slot = count ? ring_claim(&stream->ring) : NULL;
        if (!slot) break;
        start_filling(stream, slot, count);
    }
}

static void shrink_ring(struct stream *stream, void *context) {
    (void)context;
    ring_shrink(&stream->ring, &stream->next_fill);
    if (stream->sending <= RING_RESERVED || !ring_budget_exceeded(&stream->quota->budget)) return;
    stream->next_send = sharing_recall(&stream->sharing, &stream->ring);
    stream->sending = 0;
    ring_shrink(&stream->ring, &stream->next_fill);
}

void flow_shrink_rings(struct streams *streams) {
    streams_each(streams, shrink_ring, NULL);
}

/* Replaces an empty ring by one with larger slots. Returns false if the stream was closed, or must
 * wait for room. Its client's next credit then brings another try. */
static bool grow_ring(struct stream *stream) {
    if (!stream->may_grow) { /* an open always makes room for its first batch */
        stream_ask_to_reopen(stream, "its next batch needs larger bundles");
        return false;
    }
    if (stream->ring.open) {
        stream->wants_sharing = sharing_is_on(&stream->sharing);
        ring_setup_close(stream);
    }
    struct error err;
    struct error why_not_shared = {0};
    int rc = ring_setup_open(stream, stream->outgrown_by, &why_not_shared, &err);
    if (rc == -EBUSY) return false;
    if (rc < 0) {
        stream_fail(stream, &err);
        return false;
    }
    if (why_not_shared.code) {
        stream_ask_to_reopen(stream, "there is no more shared memory for it");
        return false;
    }
    handover_keep_offer(&stream->sharing.offer); /* the trainer may be busy for a long while */
    stream->outgrown_by = 0;
    stream->has_grown = true;
    flow_shrink_rings(stream->streams);
    return true;
}

/* Does all that can be done now: sends what is ready, and has free slots filled. */
static void advance(struct stream *stream) {
    if (stream->planning || stream_ends_if_damaged(stream)) return;
    shrink_ring(stream, NULL);
    if (!send_ready_slots(stream)) return;
    bool is_empty = stream->ring.queued == 0 && stream->filling == 0 && stream->sending == 0;
    if (stream->outgrown_by && is_empty && !grow_ring(stream)) return;
    fill_ahead(stream);
    meter_ring_full(&stream->meter, stream->filling == 0 && !stream->paging.is_reading);
}

void flow_start(struct stream *stream, struct cursor start, json_t *opened) {
    stream->next_fill = start;
    stream->next_send = start;
    stream->heard_at = clock_seconds();
    paging_start(stream, advance);
    if (ring_budget_exceeded(&stream->quota->budget)) flow_shrink_rings(stream->streams);
    if (send_or_close(stream, "opened", opened, NULL)) advance(stream);
}

void flow_credit(struct stream *stream, uint64_t credit, uint64_t returned) {
    stream->heard_at = clock_seconds();
    size_t taken_back = sharing_take_back(&stream->sharing, &stream->ring, returned);
    stream->sending -= taken_back;
    bool is_repeat = credit <= stream->credit && taken_back == 0;
    if (is_repeat && !flow_probe(stream, 0)) return;
    stream->credit = MAX(stream->credit, credit);
    advance(stream);
}

size_t flow_ready_slots(const struct stream *stream) {
    return ring_ready(&stream->ring) + (sharing_is_on(&stream->sharing) ? stream->sending : 0);
}

/* A trainer that holds bundles in shared memory has work, however much credit is left. */
bool flow_waits_for_daemon(const struct stream *stream) {
    if (stream->planning) return true;
    return may_send(stream) && (!sharing_is_on(&stream->sharing) || stream->sending == 0);
}
