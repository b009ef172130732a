#include "base/hash.h"

#include <stdio.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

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
