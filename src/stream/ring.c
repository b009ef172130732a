#include "stream/ring.h"

#include <stdlib.h>

#include "wire/message.h"

static bool overdrawn(const struct ring_budget *budget, size_t more) {
    return budget->reserved + budget->lent + more > budget->limit;
}

static struct slot **queue_at(struct ring *ring, size_t index) {
    return &ring->queue[(ring->head + index) % RING_MAX];
}

static bool add_spare(struct ring *ring) {
    size_t header = align_up(sizeof(struct slot), WIRE_ALIGNMENT);
    struct slot *slot = aligned_alloc(WIRE_ALIGNMENT, header + ring->slot_size);
    if (!slot) return false;
    *slot = (struct slot){.bundle.data = (char *)slot + header, .next_spare = ring->spare};
    ring->spare = slot;
    *(++ring->slots > RING_RESERVED ? &ring->budget->lent : &ring->budget->reserved) +=
        ring->slot_size;
    return true;
}

static struct slot *pop_spare(struct ring *ring) {
    struct slot *slot = ring->spare;
    ring->spare = slot->next_spare;
    return slot;
}

static void discard(struct ring *ring, struct slot *slot) {
    *(ring->slots-- > RING_RESERVED ? &ring->budget->lent : &ring->budget->reserved) -=
        ring->slot_size;
    free(slot);
}

int ring_open(struct ring *ring, struct ring_budget *budget, size_t slot_size, size_t most_slots,
              struct error *err) {
    size_t need = RING_RESERVED * slot_size;
    if (need > budget->limit)
        return error_set(err, -E2BIG,
                         "this stream needs %zu bytes for two bundles, more than ring_memory "
                         "(%zu); raise that, or lower batch_size",
                         need, budget->limit);
    if (budget->reserved + need > budget->limit)
        return error_set(err, -EBUSY,
                         "this stream needs %zu bytes, and other streams hold %zu of ring_memory "
                         "(%zu); raise that, lower batch_size or close a stream",
                         need, budget->reserved, budget->limit);
    *ring = (struct ring){budget, slot_size, MIN(most_slots, RING_MAX), .open = true};
    while (ring->slots < RING_RESERVED)
        if (!add_spare(ring)) return error_memory(err);
    return 0;
}

void ring_close(struct ring *ring) {
    ring->open = false;
    while (ring->spare) discard(ring, pop_spare(ring));
    for (; ring->queued; ring->queued--) {
        struct slot *slot = *queue_at(ring, ring->queued - 1);
        if (slot->filled) discard(ring, slot);
    }
}

struct slot *ring_claim(struct ring *ring) {
    if (!ring->spare && (ring->slots >= ring->most_slots ||
                         overdrawn(ring->budget, ring->slot_size) || !add_spare(ring)))
        return NULL;
    struct slot *slot = *queue_at(ring, ring->queued++) = pop_spare(ring);
    slot->filled = false;
    return slot;
}

void ring_filled(struct ring *ring, struct slot *slot) {
    if (ring->open)
        slot->filled = true;
    else
        discard(ring, slot);
}

struct slot *ring_take(struct ring *ring) {
    struct slot *slot = ring->queued ? *queue_at(ring, 0) : NULL;
    if (!slot || !slot->filled) return NULL;
    ring->head++, ring->queued--;
    return slot;
}

void ring_return(struct ring *ring, struct slot *slot) {
    slot->next_spare = ring->spare;
    ring->spare = slot;
    if (!ring->open) discard(ring, pop_spare(ring));
}

void ring_shed(struct ring *ring, struct cursor *next) {
    while (ring->open && ring->slots > RING_RESERVED && overdrawn(ring->budget, 0)) {
        if (ring->spare) {
            discard(ring, pop_spare(ring));
            continue;
        }
        struct slot *newest = ring->queued ? *queue_at(ring, ring->queued - 1) : NULL;
        if (!newest || !newest->filled) return;
        *next = newest->bundle.start;
        ring->queued--;
        discard(ring, newest);
    }
}

size_t ring_ready(const struct ring *ring) {
    size_t ready = 0;
    for (size_t i = 0; i < ring->queued; i++)
        ready += ring->queue[(ring->head + i) % RING_MAX]->filled;
    return ready;
}
