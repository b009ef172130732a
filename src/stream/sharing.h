/* sharing: the part of a stream that exists only when its ring is in shared memory. It sets that
 * memory up, and keeps the slots that the trainer holds until they are returned. Loop thread only.
 */
#pragma once
#include "net/handover.h"
#include "stream/ring.h"

/* All zeros is a stream that sends its bundles over the socket. */
struct sharing {
    struct shared_ring memory;
    struct offer offer;
    /* Loans are counted from the stream's start, and the slot of loan n is held[n % RING_MAX]. */
    struct slot *held[RING_MAX];
    uint64_t lent;
    uint64_t returned; /* or recalled; at most lent */
};

static inline bool sharing_is_on(const struct sharing *sharing) {
    return sharing->memory.base != NULL;
}

/* Makes the memory for a ring of this shape, and offers it to the trainer. If this fails, sharing
 * stays off, and err says why. */
int sharing_start(struct sharing *sharing, struct ring_shape shape, handover_t *handover,
                  struct error *err);

/* The field shared_memory of the protocol's opened message. NULL if out of memory. */
json_t *sharing_describe(const struct sharing *sharing);

/* Notes that the trainer holds a slot, and adds its place to the header of its data message.
 * Returns that header, or releases it and returns NULL if out of memory. */
json_t *sharing_lend(struct sharing *sharing, const struct ring *ring, struct slot *slot,
                     json_t *header);

/* Puts slots back in the ring, the oldest first, until the trainer has returned this total or holds
 * none. Returns how many that were. */
size_t sharing_take_back(struct sharing *sharing, struct ring *ring, uint64_t total);

/* Takes all lent slots away from the trainer, which must hold some, and makes them ready again.
 * They can then be freed, or lent anew. Returns the start of the oldest. */
struct cursor sharing_recall(struct sharing *sharing, struct ring *ring);

/* For a stream that is closing: takes back all slots, whether or not the trainer is done with them,
 * and returns how many. */
size_t sharing_stop(struct sharing *sharing, struct ring *ring);

/* Call once the ring has no slots left. A worker frees the memory, since that takes a while.
 * Sharing is then off, and may be started again. */
void sharing_free(struct sharing *sharing, pool_t *pool, struct pool_account *account);
