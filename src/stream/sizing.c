#include "stream/sizing.h"

enum {
    /* A message costs the same work at any size, so small batches travel together, up to these. */
    BUNDLE_BYTES = 1 << 20,
    BUNDLE_BATCHES = 1024,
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
    return MIN(BUNDLE_BYTES, among_first ? 2 * share : share - share / 32);
}

struct stream_sizes sizing_choose(const struct plan *plan, const struct server_settings *settings,
                                  size_t open_streams, bool shared) {
    uint64_t most_batches = MIN(BUNDLE_BATCHES, plan_steps_left(plan, 0));
    uint64_t batches =
        clamp(bundle_bytes(settings, open_streams) / plan->layout.largest_size, 1, most_batches);
    size_t data_size = bundle_data_size(plan, batches);

    /* Beside the slots that are being sent, two are ready, and each worker can fill one. */
    size_t least_slots = RING_RESERVED + 2;
    size_t useful_slots = MIN(least_slots + (size_t)settings->threads, RING_MAX);
    size_t slots = clamp(RING_BYTES / data_size, least_slots, useful_slots);
    size_t window = clamp(WINDOW_BYTES / data_size, LEAST_WINDOW, MOST_WINDOW);
    if (shared) {
        /* The client has no queue of its own, so the ring has the slots for that too. */
        slots = clamp((RING_BYTES + WINDOW_BYTES) / data_size, least_slots,
                      MIN(useful_slots + 2, RING_MAX));
        window = slots;
    }
    return (struct stream_sizes){
        .bundle_batches = batches,
        .ring = {.data_size = data_size,
                 .scratch_size = bundle_scratch_size(plan, batches),
                 .most_slots = slots},
        .window = window,
    };
}
