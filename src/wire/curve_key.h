/* curve_key: reads the CURVE keys with which ZeroMQ encrypts and authenticates a connection.
 *
 * A key file is either a ZeroMQ certificate, with lines such as public-key = "...", or a public key
 * and nothing else. `feederctl keygen NAME` writes NAME.key in the first form and NAME.pub in the
 * second. There is no global state. */
#pragma once
#include <stdint.h>

#include "base/error.h"

enum {
    CURVE_KEY_LENGTH = 40, /* characters of a key in Z85, ZeroMQ's text encoding */
    CURVE_KEY_BYTES = 32,  /* bytes of a decoded key */
};

/* A key in Z85, with a terminator. A zeroed struct means that there is no key. */
struct curve_key {
    char text[CURVE_KEY_LENGTH + 1];
};

struct curve_key_pair {
    struct curve_key public_key, secret_key;
};

/* Reads the public key in a file. A file that also has a secret key is refused, since that file
 * should not have been handed out. */
int curve_key_read_public(const char *path, struct curve_key *key, struct error *err);

/* Reads the secret key in a certificate, and derives the public key from it. */
int curve_key_read_pair(const char *path, struct curve_key_pair *pair, struct error *err);

/* Reads a client's server_key option, which is the path of a key file or else the key itself. */
int curve_key_find_public(const char *given, struct curve_key *key, struct error *err);
