/* ring: one stream's slots, each holding a bundle.
 *
 * A ring always has RING_RESERVED slots, and borrows extra ones while the budget has room. A slot
 * goes round these states:
 *
 *   spare -> filling (a worker has it) -> ready -> sending -> spare
 *
 * A slot that is sending is with ZeroMQ or, if the ring is in shared memory, with the trainer.
 * Slots are filled in any order, and sent in the order in which they were claimed. Loop thread
 * only, except that a worker or ZeroMQ has the bundle of a slot that is with it. */
#pragma once
#include "base/pool.h"
#include "batch/bundle.h"
#include "stream/mailbox.h"
#include "stream/ring_budget.h"
#include "stream/shared_ring.h"

enum { RING_RESERVED = 2, RING_MAX = 32 };

enum slot_state { SLOT_SPARE, SLOT_FILLING, SLOT_READY, SLOT_SENDING };

struct slot {
    struct bundle bundle;
    enum slot_state state;
    struct slot *next_spare;
    size_t populated; /* the bytes of its data that have pages; only shared memory starts without */
    /* It was dropped from the queue while it was filling. Workers read this, and stop early. */
    atomic_bool unwanted;

    /* The ring leaves these to its stream. */
    void *owner;
    struct pool_job job;
    _Atomic uint64_t next_row;  /* of the batch that is being filled, that no worker has taken */
    atomic_bool is_interrupted; /* a worker has left it unfinished, as it had to use the disk */
    bool is_cold;               /* it is being filled in the pool for cold streams */
    struct mail mail;
    /* Stored last before a send, which makes the slot's other fields visible to ZeroMQ's thread. */
    _Atomic(struct mailbox *) return_to;
};

/* What each slot of a ring holds, and how many there may be. */
struct ring_shape {
    size_t data_size;
    size_t scratch_size;
    size_t most_slots;          /* from RING_RESERVED to RING_MAX */
    struct shared_ring *shared; /* where the bundles go, or NULL for the daemon's own memory */
};

/* All zeros is a closed ring without slots. */
struct ring {
    struct ring_budget *budget;
    struct ring_shape shape;
    bool open;
    size_t slots; /* that exist, in any state */
    struct slot *spare;
    /* The filling and ready slots, oldest first: a circular queue that starts at head. */
    struct slot *queue[RING_MAX];
    size_t head;
    size_t queued;
};

/* The reserved slots must have passed ring_budget_check. Call ring_close after success or failure.
 */
int ring_open(struct ring *ring, struct ring_budget *budget, struct ring_shape shape,
              struct error *err);

/* Frees the spare and ready slots. The others are freed when they come back. Their pages in shared
 * memory stay until that is closed. */
void ring_close(struct ring *ring);

/* These four move a slot to its next state. ring_claim returns NULL if there is no spare slot and
 * no room for another, and ring_take if the oldest slot is not ready. */
struct slot *ring_claim(struct ring *ring);
void ring_filled(struct ring *ring, struct slot *slot);
struct slot *ring_take(struct ring *ring);
void ring_return(struct ring *ring, struct slot *slot);

/* Undoes ring_take for the slot that was taken last. */
void ring_put_back(struct ring *ring, struct slot *slot);

/* Makes the slots that were claimed after this one spare again, or has that done when they come
 * back. The slot must be in the queue. */
void ring_drop_after(struct ring *ring, const struct slot *slot);

/* The same for the slot that was claimed last. */
void ring_drop_newest(struct ring *ring);

/* Frees this ring's extra slots until its budget is no longer exceeded. A bundle can be filled
 * again, so the newest ready slots go too, and *next_fill moves back to the first of them. */
void ring_shrink(struct ring *ring, struct cursor *next_fill);

/* The number of ready slots. */
size_t ring_ready(const struct ring *ring);

/* The bytes that its slots count for in the budget. */
size_t ring_bytes(const struct ring *ring);
