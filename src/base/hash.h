/* hash: XXH3, for fingerprints, checksums and cache keys. */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct digest {
    unsigned char bytes[16]; /* XXH3-128, big-endian */
};

struct digest_text {
    char text[33];
};

uint64_t hash64(const void *data, size_t size);
struct digest digest_of(const void *data, size_t size);
struct digest_text digest_hex(struct digest digest);

/* Replaces *chain by the digest of *chain followed by the digest of data. */
void digest_chain(struct digest *chain, const void *data, size_t size);
