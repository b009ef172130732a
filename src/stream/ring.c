#include "stream/ring.h"

#include <assert.h>
#include <stdlib.h>

#include "wire/message.h"

/* What a slot counts for in the budget. Its header and scratch are small, and are left out. */
static size_t slot_size(const struct ring *ring) {
    return ring->shape.data_size;
}

static bool has_room(const struct ring_budget *budget, size_t bytes) {
    return budget->reserved + budget->lent + bytes <= budget->limit;
}

bool ring_budget_exceeded(const struct ring_budget *budget) {
    return !has_room(budget, 0);
}

/* The part of the budget that a ring's last slot counts in. */
static size_t *account_of_last_slot(const struct ring *ring) {
    assert(ring->slots > 0);
    return ring->slots > RING_RESERVED ? &ring->budget->lent : &ring->budget->reserved;
}

/* The slot so many places after the oldest in the queue. */
static struct slot *queued_slot(const struct ring *ring, size_t place) {
    assert(place < ring->queued);
    return ring->queue[(ring->head + place) % RING_MAX];
}

static void push_spare(struct ring *ring, struct slot *slot) {
    slot->state = SLOT_SPARE;
    slot->next_spare = ring->spare;
    ring->spare = slot;
}

static struct slot *pop_spare(struct ring *ring) {
    struct slot *slot = ring->spare;
    assert(slot->state == SLOT_SPARE);
    ring->spare = slot->next_spare;
    return slot;
}

/* Adds a spare slot. Returns false if out of memory. */
static bool add_slot(struct ring *ring) {
    assert(ring->slots < ring->shape.most_slots);
    /* One allocation has the header, the scratch and, unless it is shared, the data. */
    const struct ring_shape *shape = &ring->shape;
    size_t header_size = align_up(sizeof(struct slot), WIRE_ALIGNMENT);
    size_t private_size =
        header_size + shape->scratch_size + (shape->shared ? 0 : shape->data_size);
    struct slot *slot = aligned_alloc(WIRE_ALIGNMENT, private_size);
    if (!slot) return false;
    char *scratch = (char *)slot + header_size;
    char *data = shape->shared ? shared_ring_take(shape->shared) : scratch + shape->scratch_size;
    *slot =
        (struct slot){.bundle = {.data = data, .scratch = scratch}, .has_pages = !shape->shared};
    push_spare(ring, slot);
    ring->slots++;
    *account_of_last_slot(ring) += slot_size(ring);
    return true;
}

/* The slot must be in neither the queue nor the list of spares. */
static void free_slot(struct ring *ring, struct slot *slot) {
    size_t *account = account_of_last_slot(ring);
    assert(*account >= slot_size(ring));
    *account -= slot_size(ring);
    ring->slots--;
    if (ring->shape.shared) shared_ring_give_back(ring->shape.shared, slot->bundle.data);
    free(slot);
}

int ring_open(struct ring *ring, struct ring_budget *budget, struct ring_shape shape,
              struct error *err) {
    assert(!ring->open && ring->slots == 0);
    assert(shape.most_slots >= RING_RESERVED && shape.most_slots <= RING_MAX);
    *ring = (struct ring){.budget = budget, .shape = shape};
    size_t needed = RING_RESERVED * slot_size(ring);
    if (needed > budget->limit)
        return error_set(err, -E2BIG,
                         "this stream needs %zu bytes for two bundles, more than ring_memory "
                         "(%zu); raise that, or lower batch_size",
                         needed, budget->limit);
    if (budget->reserved + needed > budget->limit)
        return error_set(err, -EBUSY,
                         "this stream needs %zu bytes, and other streams hold %zu of ring_memory "
                         "(%zu); raise that, lower batch_size or close a stream",
                         needed, budget->reserved, budget->limit);
    ring->open = true;
    while (ring->slots < RING_RESERVED)
        if (!add_slot(ring)) return error_memory(err);
    return 0;
}

void ring_close(struct ring *ring) {
    ring->open = false;
    while (ring->spare) free_slot(ring, pop_spare(ring));
    for (size_t place = 0; place < ring->queued; place++) {
        struct slot *slot = queued_slot(ring, place);
        if (slot->state == SLOT_READY) free_slot(ring, slot);
    }
    ring->queued = 0;
}

struct slot *ring_claim(struct ring *ring) {
    assert(ring->open);
    if (!ring->spare) {
        bool may_grow =
            ring->slots < ring->shape.most_slots && has_room(ring->budget, slot_size(ring));
        if (!may_grow || !add_slot(ring)) return NULL;
    }
    struct slot *slot = pop_spare(ring);
    slot->state = SLOT_FILLING;
    assert(ring->queued < RING_MAX);
    ring->queue[(ring->head + ring->queued) % RING_MAX] = slot;
    ring->queued++;
    return slot;
}

bool ring_prepare_slot(const struct ring *ring, struct slot *slot) {
    if (!slot->has_pages)
        slot->has_pages = shared_ring_populate(ring->shape.shared, slot->bundle.data);
    return slot->has_pages;
}

void ring_filled(struct ring *ring, struct slot *slot) {
    assert(slot->state == SLOT_FILLING);
    if (ring->open)
        slot->state = SLOT_READY;
    else
        free_slot(ring, slot);
}

struct slot *ring_take(struct ring *ring) {
    if (ring->queued == 0) return NULL;
    struct slot *oldest = queued_slot(ring, 0);
    if (oldest->state != SLOT_READY) return NULL;
    oldest->state = SLOT_SENDING;
    ring->head = (ring->head + 1) % RING_MAX;
    ring->queued--;
    return oldest;
}

void ring_put_back(struct ring *ring, struct slot *slot) {
    assert(ring->open && slot->state == SLOT_SENDING && ring->queued < RING_MAX);
    slot->state = SLOT_READY;
    ring->head = (ring->head + RING_MAX - 1) % RING_MAX;
    ring->queue[ring->head] = slot;
    ring->queued++;
}

void ring_return(struct ring *ring, struct slot *slot) {
    assert(slot->state == SLOT_SENDING);
    if (ring->open)
        push_spare(ring, slot);
    else
        free_slot(ring, slot);
}

/* Returns false if no slot can be spared, as the newest is with a worker or all have been sent. */
static bool free_one_slot(struct ring *ring, struct cursor *next_fill) {
    if (ring->spare) {
        free_slot(ring, pop_spare(ring));
        return true;
    }
    if (ring->queued == 0) return false;
    struct slot *newest = queued_slot(ring, ring->queued - 1);
    if (newest->state != SLOT_READY) return false;
    *next_fill = newest->bundle.start;
    ring->queued--;
    free_slot(ring, newest);
    return true;
}

void ring_shrink(struct ring *ring, struct cursor *next_fill) {
    while (ring->open && ring->slots > RING_RESERVED && ring_budget_exceeded(ring->budget))
        if (!free_one_slot(ring, next_fill)) return;
}

size_t ring_ready(const struct ring *ring) {
    size_t ready = 0;
    for (size_t place = 0; place < ring->queued; place++)
        ready += queued_slot(ring, place)->state == SLOT_READY;
    return ready;
}
