/* sizing: how large a new stream's bundles are, and how many it and its client keep. */
#pragma once
#include "config/config.h"
#include "stream/ring.h"

struct stream_sizes {
    uint64_t bundle_batches; /* in a full bundle */
    struct ring_shape ring;
    size_t window; /* the bundles that the client should ask for ahead of use */
};

/* For a prepared plan. open_streams counts this stream too, and shared says whether its ring is in
 * shared memory. */
struct stream_sizes sizing_choose(const struct plan *plan, const struct server_settings *settings,
                                  size_t open_streams, bool shared);
