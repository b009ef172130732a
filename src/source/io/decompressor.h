/* decompressor: reads a file, pipe or object, and undoes any compression that it finds there.
 * Every member must be whole, and only another member or padding may follow one. So no rows are
 * lost unnoticed. One thread at a time may use a decompressor. */
#pragma once
#include "base/array.h"
#include "source/io/objects/read_ahead.h"

enum { DECOMPRESSOR_READ_BYTES = 128 << 10 };

/* Tape blocks and the xz format put NUL bytes after the data, and scripts a line end. */
static inline bool is_padding(char byte) {
    return byte == '\0' || byte == '\n' || byte == '\r';
}

typedef struct decompressor decompressor_t;

/* Blocks until a pipe has a writer. ahead may be NULL. Call decompressor_close even after a
 * failure. */
int decompressor_open(decompressor_t **decompressor, const struct source_file *file,
                      struct read_ahead *ahead, struct error *err);

/* Appends at most DECOMPRESSOR_READ_BYTES to out. Returns how many, which is 0 only at the end. */
int decompressor_read(decompressor_t *decompressor, struct array *out, struct error *err);

/* Before the first read: shows the first size bytes, or all if there are fewer, and leaves them to
 * be read. */
int decompressor_peek(decompressor_t *decompressor, size_t size, struct span *bytes,
                      struct error *err);

/* How much of the file itself has been read. */
uint64_t decompressor_file_bytes(const decompressor_t *decompressor);

bool decompressor_is_compressed(const decompressor_t *decompressor);

/* Frees *decompressor, which may be NULL, and clears it. */
void decompressor_close(decompressor_t **decompressor);

#define DAMAGE_REMEDY "if it is damaged or cut short, copy it again"
