/* spool: a queue of bytes that waits in a scratch file, so that its length costs no memory. */
#pragma once
#include "base/array.h"

/* Start with {.folder = folder}. */
struct spool {
    const char *folder;
    FILE *file;
    uint64_t start, end; /* of what is queued, in the file */
};

static inline uint64_t spool_size(const struct spool *spool) {
    return spool->end - spool->start;
}

int spool_push(struct spool *spool, const void *data, size_t size, struct error *err);

/* Makes out a copy of size bytes, from offset bytes into the queue. */
int spool_peek(const struct spool *spool, uint64_t offset, size_t size, struct array *out,
               struct error *err);

/* The same for the first bytes, which leave the queue and the disk. */
int spool_pop(struct spool *spool, size_t size, struct array *out, struct error *err);
void spool_free(struct spool *spool);
