/* unpacker: takes the one data file out of a zip or tar archive, through libarchive. Input that is
 * no archive passes through unchanged. One thread at a time may use an unpacker. */
#pragma once
#include "source/io/decompressor.h"

typedef struct unpacker unpacker_t;

/* The input must outlive the unpacker. Call unpacker_close even after a failure. */
int unpacker_open(unpacker_t **unpacker, decompressor_t *input, struct error *err);

/* Appends at most DECOMPRESSOR_READ_BYTES to out, and returns how many. At the end it checks that
 * the input holds no further data, and returns 0. It must not be called again after that. */
int unpacker_read(unpacker_t *unpacker, struct array *out, struct error *err);

bool unpacker_is_archive(const unpacker_t *unpacker);

/* Frees *unpacker, which may be NULL, and clears it. */
void unpacker_close(unpacker_t **unpacker);
