#include "kinds/common/numbering.h"

/* A worker that has seen more ids than this starts afresh, so its memory stays bounded. */
enum { WORKER_IDS = 1 << 18, GROUP = 256 };

int numbering_prepare(struct numbering *numbering, size_t worker, const struct span *ids,
                      size_t count, struct error *err) {
    struct numbering_worker *own = &numbering->workers[worker];
    if (own->seen.count > WORKER_IDS) {
        strtab_free(&own->seen);
        own->shared.size = 0;
    }
    TRY(array_resize(&own->block, count * sizeof(uint32_t), err));
    return strtab_intern(&own->seen, ids, count, own->block.data, err);
}

int numbering_commit(struct numbering *numbering, size_t worker, struct array *numbers,
                     struct error *err) {
    struct numbering_worker *own = &numbering->workers[worker];
    size_t known = own->shared.size / sizeof(uint32_t);
    TRY(array_resize(&own->shared, own->seen.count * sizeof(uint32_t), err));
    uint32_t *shared = own->shared.data;
    for (; known < own->seen.count; known += GROUP) {
        struct span ids[GROUP];
        size_t count = MIN(own->seen.count - known, GROUP);
        for (size_t i = 0; i < count; i++) ids[i] = strtab_get(&own->seen, known + i);
        TRY(strtab_intern(&numbering->ids, ids, count, shared + known, err));
    }
    uint32_t *block = own->block.data;
    for (size_t i = 0; i < own->block.size / sizeof *block; i++) block[i] = shared[block[i]];
    return array_append(numbers, block, own->block.size, err);
}

void numbering_free(struct numbering *numbering) {
    strtab_free(&numbering->ids);
    for (size_t i = 0; i < THREAD_LIMIT; i++) {
        if (!numbering->workers[i].block.data) continue; /* so its pages stay untouched */
        strtab_free(&numbering->workers[i].seen);
        array_free(&numbering->workers[i].shared);
        array_free(&numbering->workers[i].block);
    }
}
