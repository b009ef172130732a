/* curve_key: CURVE keys, and the files that hold them. A file is a ZeroMQ certificate, with lines
 * such as public-key = "...", or else only a public key. */
#pragma once
#include <stdint.h>

#include "base/error.h"

enum { KEY_LENGTH = 40, KEY_BYTES = 32 };

/* In Z85. All zeros is no key. */
struct key {
    char text[KEY_LENGTH + 1];
};

struct key_pair {
    struct key public_key, secret_key;
};

/* A file's public key. */
int key_read_public(const char *path, struct key *key, struct error *err);
int key_read_pair(const char *path, struct key_pair *pair, struct error *err);

/* From a public key, or from the path of its file. */
int key_find_public(const char *given, struct key *key, struct error *err);
