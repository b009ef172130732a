/* layout: the bytes of an index file, shared by its reader and its writer.
 *
 *   header | array | array | ... | directory
 *
 * Arrays start on 64-byte offsets. The directory is JSON: {"arrays": {name: [offset, size,
 * digest]}, "meta": {...}}. The header holds the directory's digest, so every byte in use is
 * covered by a checksum. */
#pragma once
#include "base/array.h"
#include "base/hash.h"

#define STORE_MAGIC "FEEDERDX"

enum { STORE_ALIGNMENT = 64, STORE_NAME_LIMIT = 512, STORE_PIECE = 1 << 20 };

struct store_header {
    char magic[8];
    uint64_t version;
    uint64_t directory_offset, directory_size; /* the directory ends the file */
    struct digest directory_digest;
};

/* An array's digest is that of the digests of its pieces, so that all threads can share the work
 * and an array can be written bit by bit. Fingerprints are built on it, so it cannot change. This
 * appends the digests of the pieces of data. */
int store_hash_pieces(const void *data, size_t size, size_t threads, struct array *digests,
                      struct error *err);
