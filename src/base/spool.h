/* spool: a first-in, first-out queue of bytes that is kept in a scratch file, so that its length
 * costs no memory. The first push creates the file. Not thread-safe. */
#pragma once
#include "base/array.h"

/* {.folder = folder} is an empty spool. */
struct spool {
    const char *folder;  /* where the file is created; borrowed */
    FILE *file;          /* NULL before the first push */
    uint64_t start, end; /* the file offsets of the queued bytes */
};

/* The number of bytes in the queue. */
static inline uint64_t spool_size(const struct spool *spool) {
    return spool->end - spool->start;
}

/* Adds bytes to the back of the queue. */
int spool_push(struct spool *spool, const void *data, size_t size, struct error *err);

/* Replaces the content of out by size queued bytes, which start offset bytes from the front. */
int spool_peek(const struct spool *spool, uint64_t offset, size_t size, struct array *out,
               struct error *err);

/* Replaces the content of out by the first size bytes, and removes them from queue and disk. */
int spool_pop(struct spool *spool, size_t size, struct array *out, struct error *err);

/* Removes the first size bytes from queue and disk. */
void spool_drop(struct spool *spool, uint64_t size);

/* Closes the file and leaves an empty spool, which may be used again. */
void spool_free(struct spool *spool);
