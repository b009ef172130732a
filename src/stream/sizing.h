/* sizing: how large a new stream's bundles are, and how many it and its client keep. */
#pragma once
#include "config/config.h"
#include "stream/ring.h"

struct stream_sizes {
    uint64_t first_batches; /* in a full bundle, until one has been filled to go by */
    uint64_t most_batches;  /* in any bundle */
    struct ring_shape ring;
    size_t window; /* the bundles that the client should ask for ahead of use */
};

/* For a prepared plan whose batches need batch_room bytes. open_streams counts this stream too, and
 * shared says whether its ring is in shared memory. */
struct stream_sizes sizing_choose(const struct plan *plan, size_t batch_room,
                                  const struct server_settings *settings, size_t open_streams,
                                  bool shared);

/* How many batches make a full bundle, going by one that has just been filled and is not empty. */
uint64_t sizing_full_count(const struct stream_sizes *sizes, const struct plan *plan,
                           const struct bundle *filled);
