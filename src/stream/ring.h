/* ring: one stream's slots, each holding a bundle, and the memory budget that all rings share.
 *
 * A ring has two slots reserved, and borrows more while the budget has room. A slot goes round:
 * spare -> claimed (a worker fills it) -> filled -> taken (ZeroMQ sends it) -> spare.
 * Loop thread only, except that the thread that a slot is with has its bundle to itself. */
#pragma once
#include "base/pool.h"
#include "batch/bundle.h"
#include "stream/mailbox.h"

enum { RING_RESERVED = 2, RING_MAX = 32 };

struct ring_budget {
    size_t limit, reserved, lent; /* in bytes */
};

struct slot {
    struct bundle bundle;
    bool filled;
    void *owner;
    struct pool_job job;
    struct mail mail;
    _Atomic(struct mailbox *) return_to; /* stored last before a send: it publishes the slot */
    struct slot *next_spare;
};

/* All zeros is a closed ring without slots. */
struct ring {
    struct ring_budget *budget;
    size_t slot_size, most_slots;
    size_t slots; /* that exist, wherever they are */
    bool open;
    struct slot *queue[RING_MAX]; /* claimed or filled, in the order claimed */
    size_t head, queued;
    struct slot *spare;
};

/* -EBUSY if other rings' reservations leave no room, -E2BIG if there never could be any.
 * Loans do not count: the caller has them returned with ring_shed. */
int ring_open(struct ring *ring, struct ring_budget *budget, size_t slot_size, size_t most_slots,
              struct error *err);

/* Frees the slots that are here. Those with a worker or with ZeroMQ go when they come back. */
void ring_close(struct ring *ring);

struct slot *ring_claim(struct ring *ring); /* NULL if there is none to be had */
void ring_filled(struct ring *ring, struct slot *slot);
struct slot *ring_take(struct ring *ring); /* the oldest, if it is filled; else NULL */
void ring_return(struct ring *ring, struct slot *slot);

/* Returns loans while the budget is overdrawn. Bundles can be made again, so the newest filled ones
 * go too, and *next moves back to the first of them. */
void ring_shed(struct ring *ring, struct cursor *next);

size_t ring_ready(const struct ring *ring); /* filled slots */
