#include "stream/sharing.h"

#include <assert.h>
#include <stdlib.h>

int sharing_start(struct sharing *sharing, struct ring_shape shape, handover_t *handover,
                  struct error *err) {
    int fd = shared_ring_open(&sharing->memory, shape.data_size, shape.most_slots, err);
    if (fd < 0) return fd;
    int rc = handover_offer(handover, &sharing->offer, fd, err);
    while (rc < 0 && shared_ring_close_some(&sharing->memory)) continue;
    return rc;
}

json_t *sharing_describe(const struct sharing *sharing) {
    return json_pack("{ss sI}", "secret", sharing->offer.secret, "size",
                     (json_int_t)sharing->memory.size);
}

json_t *sharing_lend(struct sharing *sharing, const struct ring *ring, struct slot *slot,
                     json_t *header) {
    assert(sharing->lent - sharing->returned < RING_MAX);
    sharing->held[sharing->lent % RING_MAX] = slot;
    sharing->lent++;

    json_t *place =
        json_pack("{sI sI sI sI}", "offset", (json_int_t)(slot->bundle.data - sharing->memory.base),
                  "size", (json_int_t)slot->bundle.size, "generation",
                  (json_int_t)sharing->memory.generation, "slots", (json_int_t)ring->slots);
    if (json_object_update_new(header, place) == 0) return header;
    json_decref(header);
    return NULL;
}

size_t sharing_take_back(struct sharing *sharing, struct ring *ring, uint64_t total) {
    size_t count = 0;
    while (sharing->returned < MIN(total, sharing->lent)) {
        ring_return(ring, sharing->held[sharing->returned % RING_MAX]);
        sharing->returned++;
        count++;
    }
    return count;
}

struct cursor sharing_recall(struct sharing *sharing, struct ring *ring) {
    assert(sharing->returned < sharing->lent);
    shared_ring_set_generation(&sharing->memory, sharing->memory.generation + 1);
    for (uint64_t loan = sharing->lent; loan > sharing->returned; loan--)
        ring_put_back(ring, sharing->held[(loan - 1) % RING_MAX]);
    const struct slot *oldest = sharing->held[sharing->returned % RING_MAX];
    sharing->returned = sharing->lent;
    return oldest->bundle.start;
}

size_t sharing_stop(struct sharing *sharing, struct ring *ring) {
    if (!sharing_is_on(sharing)) return 0;
    handover_withdraw(&sharing->offer);
    shared_ring_set_generation(&sharing->memory, 0);
    return sharing_take_back(sharing, ring, sharing->lent);
}

struct disposal {
    struct pool_job job;
    struct shared_ring memory;
};

static enum pool_progress free_some_pages(struct pool_job *job) {
    struct disposal *disposal = CONTAINER_OF(job, struct disposal, job);
    return shared_ring_close_some(&disposal->memory) ? POOL_MORE : POOL_FINISHED;
}

static void free_disposal(struct pool_job *job) {
    free(CONTAINER_OF(job, struct disposal, job));
}

void sharing_free(struct sharing *sharing, pool_t *pool, struct pool_account *account) {
    assert(sharing->returned == sharing->lent);
    struct disposal *disposal = sharing_is_on(sharing) ? malloc(sizeof *disposal) : NULL;
    if (!disposal) {
        while (shared_ring_close_some(&sharing->memory)) continue;
        return;
    }
    *disposal = (struct disposal){.job = {.run_slice = free_some_pages, .done = free_disposal},
                                  .memory = sharing->memory};
    sharing->memory = (struct shared_ring){0};
    pool_submit(pool, account, &disposal->job);
}
