/* numbering: numbers the ids of a column by first appearance, while blocks are read in parallel.
 *
 * Each worker numbers its block in a table of its own. Only the ids that are new to that worker
 * then go through the shared table, in file order, so the serial part is small. */
#pragma once
#include "base/parallel.h"
#include "base/strtab.h"

/* All zeros is an empty numbering. */
struct numbering {
    struct strtab ids;
    struct numbering_worker {
        struct strtab seen;
        struct array shared; /* uint32_t: the number in ids of each of seen, once committed */
        struct array block;  /* uint32_t: the prepared block, numbered in seen */
        char gap[64];        /* so that two workers share no cache line */
    } workers[THREAD_LIMIT];
};

/* Numbers a block's ids in the worker's own table. Several workers may call this at once. */
int numbering_prepare(struct numbering *numbering, size_t worker, const struct span *ids,
                      size_t count, struct error *err);

/* Appends the shared numbers of the worker's prepared block, as uint32_t. Workers must call this
 * one at a time, in file order. */
int numbering_commit(struct numbering *numbering, size_t worker, struct array *numbers,
                     struct error *err);

/* Frees all but the ids themselves. After this they can be got by number, but not looked up. */
void numbering_finish(struct numbering *numbering);
void numbering_free(struct numbering *numbering);
