#include "kinds/common/numbering.h"

/* A worker that has seen more ids than this starts afresh, so its memory stays bounded. */
enum { WORKER_IDS = 1 << 18 };
enum { GROUP = 256 }; /* ids that go to the shared table in one call */

int numbering_prepare(struct numbering *numbering, size_t worker, const struct span *ids,
                      size_t count, struct error *err) {
    struct numbering_worker *local = &numbering->workers[worker];
    if (local->seen.count > WORKER_IDS) {
        strtab_free(&local->seen);
        local->shared.size = 0;
    }
    TRY(array_resize(&local->block, count * sizeof(uint32_t), err));
    return strtab_intern(&local->seen, ids, count, local->block.data, err);
}

int numbering_commit(struct numbering *numbering, size_t worker, struct array *numbers,
                     struct error *err) {
    struct numbering_worker *local = &numbering->workers[worker];
    size_t translated = local->shared.size / sizeof(uint32_t);
    TRY(array_resize(&local->shared, local->seen.count * sizeof(uint32_t), err));
    uint32_t *shared = local->shared.data;
    for (; translated < local->seen.count; translated += GROUP) {
        struct span ids[GROUP];
        size_t count = MIN(local->seen.count - translated, GROUP);
        for (size_t i = 0; i < count; i++) ids[i] = strtab_get(&local->seen, translated + i);
        TRY(strtab_intern(&numbering->ids, ids, count, shared + translated, err));
    }
    uint32_t *block = local->block.data;
    for (size_t i = 0; i < local->block.size / sizeof *block; i++) block[i] = shared[block[i]];
    return array_append(numbers, block, local->block.size, err);
}

void numbering_finish(struct numbering *numbering) {
    strtab_drop_index(&numbering->ids);
    for (size_t i = 0; i < THREAD_LIMIT; i++) {
        if (!numbering->workers[i].block.data) continue; /* so its pages stay untouched */
        strtab_free(&numbering->workers[i].seen);
        array_free(&numbering->workers[i].shared);
        array_free(&numbering->workers[i].block);
    }
}

void numbering_free(struct numbering *numbering) {
    numbering_finish(numbering);
    strtab_free(&numbering->ids);
}
