#include "base/hash.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

struct hasher {
    XXH3_state_t *state;
    uint64_t seed;
};

hasher_t *hasher_new(uint64_t seed) {
    hasher_t *hasher = malloc(sizeof *hasher);
    if (!hasher) return NULL;
    *hasher = (hasher_t){.state = XXH3_createState(), .seed = seed};
    if (hasher->state && XXH3_64bits_reset_withSeed(hasher->state, seed) == XXH_OK) return hasher;
    hasher_free(hasher);
    return NULL;
}

void hasher_free(hasher_t *hasher) {
    if (hasher) XXH3_freeState(hasher->state);
    free(hasher);
}

void hasher_add(hasher_t *hasher, const void *data, size_t size) {
    XXH3_64bits_update(hasher->state, data, size);
}

uint64_t hasher_finish(hasher_t *hasher) {
    uint64_t hash = XXH3_64bits_digest(hasher->state);
    XXH3_64bits_reset_withSeed(hasher->state, hasher->seed);
    return hash;
}

uint64_t hash64(const void *data, size_t size) {
    return XXH3_64bits(data, size);
}

struct digest digest_of(const void *data, size_t size) {
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(data, size));
    struct digest digest;
    memcpy(digest.bytes, canonical.digest, sizeof digest.bytes);
    return digest;
}

struct digest_text digest_hex(struct digest digest) {
    struct digest_text out;
    for (size_t i = 0; i < sizeof digest.bytes; i++)
        snprintf(out.text + 2 * i, 3, "%02x", digest.bytes[i]);
    return out;
}

void digest_chain(struct digest *chain, const void *data, size_t size) {
    struct digest both[2] = {*chain, digest_of(data, size)};
    *chain = digest_of(both, sizeof both);
}
