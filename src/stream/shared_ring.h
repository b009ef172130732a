/* shared_ring: the memory of a ring whose trainer maps it too. It has a page for the header, and
 * then a place for each slot that the ring may have. A place takes memory only while a slot is in
 * it.
 *
 * The memory has no name, so it is gone once neither process maps it. The trainer can write
 * anywhere in it, so the daemon keeps nothing there but bundles, and never reads any of it. Loop
 * thread only, except for shared_ring_populate and shared_ring_close_some. */
#pragma once
#include <stdint.h>

#include "base/error.h"

/* All zeros is a ring that is not shared. */
struct shared_ring {
    char *base;
    size_t size;       /* of the mapping, in bytes */
    size_t place_size; /* a multiple of the page size */
    size_t place_count;
    uint32_t taken; /* a bit for each place that holds a slot */
    size_t emptied; /* the bytes that closing has freed so far */

    /* Our own copies of the header's fields. */
    uint64_t generation;
    uint64_t page_version;
};

/* Returns the memory's file descriptor, which the caller owns, or a negative errno. */
int shared_ring_open(struct shared_ring *ring, size_t slot_size, size_t place_count,
                     struct error *err);

/* Returns the start of a free place. There must be one. */
char *shared_ring_take(struct shared_ring *ring);

/* Gives the next pages to a newly taken place, and adds their size to *populated. Returns false if
 * the system has none, in which case writing there could kill the daemon. */
bool shared_ring_populate(const struct shared_ring *ring, char *place, size_t *populated);

/* Frees a place's pages, even if the trainer still maps them. */
void shared_ring_give_back(struct shared_ring *ring, char *place);

/* Tells the trainer that the bundles which it holds are no longer valid. Call it before touching
 * any of their slots. */
void shared_ring_set_generation(struct shared_ring *ring, uint64_t generation);

/* Frees some of the pages, even if the trainer still maps them. Returns false once none are left
 * and the ring is closed, or if it was not shared. Nothing may use any place by then. */
bool shared_ring_close_some(struct shared_ring *ring);
