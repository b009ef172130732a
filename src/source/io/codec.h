/* codec: gzip, bzip2, xz and zstd behind one interface, each through its own library.
 *
 * A compressed file is a series of members, and a decoder handles one of them. libarchive has such
 * filters too, but they drop whatever follows the last member that they understand, skip gzip's
 * CRC, and refuse zstd's long windows. */
#pragma once
#include "base/error.h"

enum { CODEC_MAGIC_BYTES = 10 }; /* enough for every codec to recognise a member */

/* A step advances the pointers, and lowers the sizes, by what it has read and written. */
struct codec_buffers {
    unsigned char *in;
    size_t in_size;
    unsigned char *out;
    size_t out_size;
};

enum codec_result { CODEC_MORE, CODEC_MEMBER_ENDED, CODEC_DAMAGED, CODEC_NO_MEMORY };

struct codec {
    const char *name;
    bool (*starts_member)(struct span first_bytes);
    void *(*open)(void); /* a decoder for one member; NULL if out of memory */
    enum codec_result (*step)(void *decoder, struct codec_buffers *buffers);
    void (*close)(void *decoder);
};

/* The codec whose member these bytes start, or NULL. */
const struct codec *codec_detect(struct span first_bytes);
