/* layout: the bytes of an index file, shared by its reader and its writer.
 *
 *   header | array | array | ... | directory
 *
 * Arrays start on 64-byte offsets. The directory is JSON: {"arrays": {name: [offset, size,
 * digest, role]}, "meta": {...}}. The header holds the directory's digest, so the directory and
 * every array are covered by a checksum. */
#pragma once
#include "base/array.h"
#include "base/hash.h"

#define STORE_MAGIC "FEEDERDX"

enum {
    STORE_ALIGNMENT = 64,
    STORE_NAME_LIMIT = 512,
    STORE_PIECE = 1 << 20, /* the bytes of an array that are hashed together */
};

/* The fields of an array's entry in the directory. feederd 0.1.0 wrote no role. */
enum { STORE_ENTRY_OFFSET, STORE_ENTRY_SIZE, STORE_ENTRY_DIGEST, STORE_ENTRY_ROLE };

struct store_header {
    char magic[8];
    uint32_t version; /* STORE_VERSION */
    /* The version of the arrays, which their kind numbers from 0. feederd 0.1.0 reads this and the
     * field above as one number, so it too refuses a layout that it does not know. */
    uint32_t layout;
    uint64_t directory_offset;
    uint64_t directory_size; /* the directory ends the file */
    struct digest directory_digest;
};

_Static_assert(sizeof(struct store_header) == 48, "the header is a stored format");

/* Appends the digest of each piece of data to digests. An array's digest is the digest of those, so
 * all threads can share the work, and an array can be hashed while it is written. Fingerprints are
 * built on this, so it can never change. */
int store_hash_pieces(const void *data, size_t size, size_t threads, struct array *digests,
                      struct error *err);
