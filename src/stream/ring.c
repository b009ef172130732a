#include "stream/ring.h"

#include <assert.h>
#include <malloc.h>
#include <stdlib.h>

#include "wire/message.h"

/* What a slot counts for in the budget. Its header and scratch are small, and are left out. */
static size_t slot_size(const struct ring *ring) {
    return ring->shape.data_size;
}

static bool has_extra_slots(const struct ring *ring) {
    return ring->slots > RING_RESERVED;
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
    /* conda-forge's jemalloc, which the wheel has, replaces free but not aligned_alloc. */
    struct slot *slot = memalign(WIRE_ALIGNMENT, private_size);
    if (!slot) return false;
    char *scratch = (char *)slot + header_size;
    char *data = shape->shared ? shared_ring_take(shape->shared) : scratch + shape->scratch_size;
    *slot =
        (struct slot){.bundle = {.data = data, .capacity = shape->data_size, .scratch = scratch},
                      .populated = shape->shared ? 0 : shape->data_size};
    push_spare(ring, slot);
    ring->slots++;
    ring_budget_take(ring->budget, slot_size(ring), has_extra_slots(ring));
    return true;
}

/* The slot must be in neither the queue nor the list of spares. */
static void free_slot(struct ring *ring, struct slot *slot) {
    ring_budget_give_back(ring->budget, slot_size(ring), has_extra_slots(ring));
    ring->slots--;
    if (ring->open && ring->shape.shared)
        shared_ring_give_back(ring->shape.shared, slot->bundle.data);
    free(slot);
}

int ring_open(struct ring *ring, struct ring_budget *budget, struct ring_shape shape,
              struct error *err) {
    assert(!ring->open && ring->slots == 0);
    assert(shape.most_slots >= RING_RESERVED && shape.most_slots <= RING_MAX);
    *ring = (struct ring){.budget = budget, .shape = shape};
    ring->open = true;
    while (ring->slots < RING_RESERVED)
        if (!add_slot(ring)) return error_memory(err);
    return 0;
}

void ring_close(struct ring *ring) {
    ring->open = false;
    while (ring->queued > 0) ring_drop_newest(ring);
    while (ring->spare) free_slot(ring, pop_spare(ring));
}

struct slot *ring_claim(struct ring *ring) {
    assert(ring->open);
    if (!ring->spare) {
        bool may_grow = ring->slots < ring->shape.most_slots &&
                        ring_budget_has_room(ring->budget, slot_size(ring));
        if (!may_grow || !add_slot(ring)) return NULL;
    }
    struct slot *slot = pop_spare(ring);
    slot->state = SLOT_FILLING;
    atomic_store(&slot->unwanted, false);
    assert(ring->queued < RING_MAX);
    ring->queue[(ring->head + ring->queued) % RING_MAX] = slot;
    ring->queued++;
    return slot;
}

void ring_filled(struct ring *ring, struct slot *slot) {
    assert(slot->state == SLOT_FILLING);
    if (!ring->open)
        free_slot(ring, slot);
    else if (atomic_load(&slot->unwanted))
        push_spare(ring, slot);
    else
        slot->state = SLOT_READY;
}

void ring_drop_newest(struct ring *ring) {
    struct slot *newest = queued_slot(ring, ring->queued - 1);
    ring->queued--;
    if (newest->state == SLOT_READY)
        push_spare(ring, newest);
    else
        atomic_store(&newest->unwanted, true);
}

void ring_drop_after(struct ring *ring, const struct slot *slot) {
    while (queued_slot(ring, ring->queued - 1) != slot) ring_drop_newest(ring);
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

void ring_shrink(struct ring *ring, struct cursor *next_fill) {
    while (ring->open && has_extra_slots(ring) && ring_budget_exceeded(ring->budget)) {
        if (ring->spare) {
            free_slot(ring, pop_spare(ring));
            continue;
        }
        if (ring->queued == 0) return;
        struct slot *newest = queued_slot(ring, ring->queued - 1);
        if (newest->state != SLOT_READY) return; /* it is freed once its worker is done */
        *next_fill = newest->bundle.start;
        ring_drop_newest(ring);
    }
}

size_t ring_ready(const struct ring *ring) {
    size_t ready = 0;
    for (size_t place = 0; place < ring->queued; place++)
        ready += queued_slot(ring, place)->state == SLOT_READY;
    return ready;
}

size_t ring_bytes(const struct ring *ring) {
    return ring->slots * slot_size(ring);
}
