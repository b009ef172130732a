/* curve_key: CURVE keys, and the files that hold them. A file is a ZeroMQ certificate, with lines
 * such as public-key = "...", or else only a public key. */
#pragma once
#include <stdint.h>

#include "base/error.h"

enum { CURVE_KEY_LENGTH = 40, CURVE_KEY_BYTES = 32 };

/* In Z85. All zeros is no key. */
struct curve_key {
    char text[CURVE_KEY_LENGTH + 1];
};

struct curve_key_pair {
    struct curve_key public_key, secret_key;
};

/* A file's public key. */
int curve_key_read_public(const char *path, struct curve_key *key, struct error *err);
int curve_key_read_pair(const char *path, struct curve_key_pair *pair, struct error *err);

/* From a public key, or from the path of its file. */
int curve_key_find_public(const char *given, struct curve_key *key, struct error *err);
