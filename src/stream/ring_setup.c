#include "stream/ring_setup.h"

#include <assert.h>

#include "batch/room.h"

/* A margin must not be the reason why a stream could never fit. */
static size_t choose_batch_room(const struct stream *stream, size_t largest) {
    size_t limit = MIN(stream->quota->budget.limit, stream->streams->budget.limit);
    size_t most = limit / RING_RESERVED / WIRE_ALIGNMENT * WIRE_ALIGNMENT;
    return MIN(room_with_margin(&stream->plan, largest), MAX(largest, most));
}

static struct stream_sizes choose_sizes(const struct stream *stream, size_t largest, bool shared) {
    const struct streams *streams = stream->streams;
    return sizing_choose(&stream->plan, choose_batch_room(stream, largest), streams->settings,
                         streams->count, shared);
}

/* If this fails, the stream uses the socket. */
static int start_sharing(struct stream *stream, size_t largest, struct error *err) {
    struct stream_sizes sizes = choose_sizes(stream, largest, true);
    TRY(sharing_start(&stream->sharing, sizes.ring, router_handover(stream->streams->router), err));
    sizes.ring.shared = &stream->sharing.memory;
    stream->sizes = sizes;
    return 0;
}

int ring_setup_open(struct stream *stream, size_t largest, struct error *why_not_shared,
                    struct error *err) {
    struct ring_budget *budget = &stream->quota->budget;
    TRY(layout_check_size(&stream->plan.layout, largest, err));
    stream->sizes = choose_sizes(stream, largest, false);
    TRY(ring_budget_check(budget, RING_RESERVED * stream->sizes.ring.data_size, err));
    if (stream->wants_sharing) start_sharing(stream, largest, why_not_shared);
    TRY(ring_open(&stream->ring, budget, stream->sizes.ring, err));

    stream->reserved_bytes = ring_bytes(&stream->ring);
    stream->quota->open_bytes += stream->reserved_bytes;
    stream->next_batches = 1;
    stream->full_batches = stream->sizes.first_batches;
    slot_filler_init(&stream->filler, &stream->plan, stream->sizes.ring.shared);
    return 0;
}

void ring_setup_close(struct stream *stream) {
    stream_close_ring(stream);
    assert(stream->ring.slots == 0);
    sharing_free(&stream->sharing, stream->streams->pool, &stream->streams->disposals);
}
