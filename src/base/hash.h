/* hash: XXH3, for fingerprints, checksums, cache keys and hash tables. It is not cryptographic.
 * The results are the same on every machine, so they may be stored. Safe on any thread. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct digest {
    unsigned char bytes[16]; /* XXH3-128, big-endian */
};

struct digest_text {
    char text[33]; /* 32 lower-case hex digits and a terminator */
};

/* Gives the hash of bytes that come in any number of pieces, however they are divided. */
typedef struct hasher hasher_t;

hasher_t *hasher_new(uint64_t seed); /* NULL if out of memory */
void hasher_free(hasher_t *hasher);
void hasher_add(hasher_t *hasher, const void *data, size_t size);
uint64_t hasher_finish(hasher_t *hasher); /* and starts again */

uint64_t hash64(const void *data, size_t size);
struct digest digest_of(const void *data, size_t size);

/* Returns a struct so that digest_hex(digest).text can be a printf argument. */
struct digest_text digest_hex(struct digest digest);

/* Adds data to a running digest: *chain becomes the digest of *chain followed by the digest of
 * data. The result depends on how the bytes are divided among calls. */
void digest_chain(struct digest *chain, const void *data, size_t size);
