#include "stream/sizing.h"

enum {
    /* A message costs the same work at any size, so small batches travel together, up to these. */
    BUNDLE_BYTES = 1 << 20,
    BUNDLE_BATCHES = 1024,
    /* Bundles of varying batches are meant to fill this much of their slot, so that few overflow.
     */
    VARYING_PERCENT = 75,
    /* Without client_streams, so many streams of small batches fit in client_ring_memory. */
    CLIENT_STREAMS = 16,
    /* A larger batch gets no extra slots. Several workers fill it anyway, and freeing such a slot
     * would hold up the loop. */
    HUGE_BYTES = 32 << 20,
    /* What a ring, and a client's queue, should stay within when bundles are not larger. */
    RING_BYTES = 4 << 20,
    WINDOW_BYTES = 6 << 20,
    LEAST_WINDOW = 2,
    MOST_WINDOW = 8,
};

static size_t clamp(size_t value, size_t low, size_t high) {
    return MAX(low, MIN(value, high));
}

/* Bundles are kept so small that max_streams streams of small batches fit in ring_memory. There are
 * seldom that many, so the first 1/64 of them get twice their share, and the rest give up 1/32. */
static size_t bundle_bytes(const struct server_settings *settings, size_t open_streams) {
    size_t max_streams = (size_t)settings->max_streams;
    size_t share = (size_t)settings->ring_memory / RING_RESERVED / max_streams;
    bool among_first = 64 * open_streams <= max_streams;
    size_t bytes = MIN(BUNDLE_BYTES, among_first ? 2 * share : share - share / 32);
    if (settings->client_ring_memory == OPTION_UNSET) return bytes;
    int64_t streams =
        settings->client_streams == OPTION_UNSET ? CLIENT_STREAMS : settings->client_streams;
    return MIN(bytes, (size_t)(settings->client_ring_memory / RING_RESERVED / streams));
}

struct stream_sizes sizing_choose(const struct plan *plan, size_t batch_room,
                                  const struct server_settings *settings, size_t open_streams,
                                  bool shared) {
    uint64_t useful_batches = MIN(BUNDLE_BATCHES, plan_steps_left(plan, 0));
    size_t data_size =
        batch_room * clamp(bundle_bytes(settings, open_streams) / batch_room, 1, useful_batches);
    uint64_t most_batches = MIN(data_size / plan->layout.fixed_size, useful_batches);

    /* Beside the slots that are being sent, two are ready, and each worker can fill one. */
    size_t least_slots = RING_RESERVED + 2;
    size_t useful_slots = MIN(least_slots + (size_t)settings->threads, RING_MAX);
    size_t slots = clamp(RING_BYTES / data_size, least_slots, useful_slots);
    size_t window = clamp(WINDOW_BYTES / data_size, LEAST_WINDOW, MOST_WINDOW);
    if (data_size > HUGE_BYTES) {
        slots = RING_RESERVED;
    } else if (shared) {
        /* The client has no queue of its own, so the ring has the slots for that too. */
        slots = clamp((RING_BYTES + WINDOW_BYTES) / data_size, least_slots,
                      MIN(useful_slots + 2, RING_MAX));
        window = slots;
    }
    return (struct stream_sizes){
        .first_batches = data_size / batch_room,
        .most_batches = most_batches,
        .ring = {.data_size = data_size,
                 .scratch_size = bundle_scratch_size(plan, most_batches),
                 .most_slots = slots},
        .window = window,
    };
}

uint64_t sizing_full_count(const struct stream_sizes *sizes, const struct plan *plan,
                           const struct bundle *filled) {
    if (!plan->layout.varies) return sizes->most_batches;
    size_t wanted_bytes = sizes->ring.data_size * VARYING_PERCENT / 100;
    return clamp(wanted_bytes * filled->count / filled->size, 1, sizes->most_batches);
}
