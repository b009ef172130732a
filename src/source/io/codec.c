#include "source/io/codec.h"

#include <bzlib.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/array.h"

static bool has_at(struct span bytes, size_t offset, const char *magic) {
    return bytes.size >= offset &&
           span_starts_with((struct span){bytes.data + offset, bytes.size - offset},
                            span_of(magic));
}

static void advance(struct codec_buffers *buffers, size_t in_left, size_t out_left) {
    buffers->in += buffers->in_size - in_left;
    buffers->in_size = in_left;
    buffers->out += buffers->out_size - out_left;
    buffers->out_size = out_left;
}

/* The two bytes of magic alone are also a token id that a bare array may start with. So this takes
 * in the one method that gzip has, and the flags that it leaves unused. */
static bool gzip_starts_member(struct span bytes) {
    enum { METHOD_AT = 2, FLAGS_AT = 3, UNUSED_FLAGS = 0xE0 };
    if (!has_at(bytes, 0, "\x1f\x8b")) return false;
    if (bytes.size <= FLAGS_AT) return true;
    return bytes.data[METHOD_AT] == Z_DEFLATED && !(bytes.data[FLAGS_AT] & UNUSED_FLAGS);
}

static void *gzip_open(void) {
    enum { GZIP_WRAPPER = 16 };
    z_stream *stream = calloc(1, sizeof *stream);
    if (stream && inflateInit2(stream, MAX_WBITS + GZIP_WRAPPER) == Z_OK) return stream;
    free(stream);
    return NULL;
}

static enum codec_result gzip_step(void *decoder, struct codec_buffers *buffers) {
    z_stream *stream = decoder;
    stream->next_in = buffers->in;
    stream->avail_in = (uInt)buffers->in_size;
    stream->next_out = buffers->out;
    stream->avail_out = (uInt)buffers->out_size;
    int status = inflate(stream, Z_NO_FLUSH);
    advance(buffers, stream->avail_in, stream->avail_out);
    if (status == Z_STREAM_END) return CODEC_MEMBER_ENDED;
    if (status == Z_OK || status == Z_BUF_ERROR) return CODEC_MORE;
    return status == Z_MEM_ERROR ? CODEC_NO_MEMORY : CODEC_DAMAGED;
}

static void gzip_close(void *decoder) {
    inflateEnd(decoder);
    free(decoder);
}

/* "BZh" could be text, so this also checks for a first block, or for the end of an empty member. */
static bool bzip2_starts_member(struct span bytes) {
    return has_at(bytes, 0, "BZh") &&
           (has_at(bytes, 4, "1AY&SY") || has_at(bytes, 4, "\x17\x72\x45\x38\x50\x90"));
}

static void *bzip2_open(void) {
    bz_stream *stream = calloc(1, sizeof *stream);
    if (stream && BZ2_bzDecompressInit(stream, 0, 0) == BZ_OK) return stream;
    free(stream);
    return NULL;
}

static enum codec_result bzip2_step(void *decoder, struct codec_buffers *buffers) {
    bz_stream *stream = decoder;
    stream->next_in = (char *)buffers->in;
    stream->avail_in = (unsigned)buffers->in_size;
    stream->next_out = (char *)buffers->out;
    stream->avail_out = (unsigned)buffers->out_size;
    int status = BZ2_bzDecompress(stream);
    advance(buffers, stream->avail_in, stream->avail_out);
    if (status == BZ_STREAM_END) return CODEC_MEMBER_ENDED;
    if (status == BZ_OK) return CODEC_MORE;
    return status == BZ_MEM_ERROR ? CODEC_NO_MEMORY : CODEC_DAMAGED;
}

static void bzip2_close(void *decoder) {
    BZ2_bzDecompressEnd(decoder);
    free(decoder);
}

static bool xz_starts_member(struct span bytes) {
    return has_at(bytes, 0, "\xfd") && has_at(bytes, 1, "7zXZ");
}

static void *xz_open(void) {
    lzma_stream *stream = calloc(1, sizeof *stream);
    if (stream && lzma_stream_decoder(stream, UINT64_MAX, 0) == LZMA_OK) return stream;
    free(stream);
    return NULL;
}

static enum codec_result xz_step(void *decoder, struct codec_buffers *buffers) {
    lzma_stream *stream = decoder;
    stream->next_in = buffers->in;
    stream->avail_in = buffers->in_size;
    stream->next_out = buffers->out;
    stream->avail_out = buffers->out_size;
    lzma_ret status = lzma_code(stream, LZMA_RUN);
    advance(buffers, stream->avail_in, stream->avail_out);
    if (status == LZMA_STREAM_END) return CODEC_MEMBER_ENDED;
    if (status == LZMA_OK || status == LZMA_BUF_ERROR) return CODEC_MORE;
    return status == LZMA_MEM_ERROR ? CODEC_NO_MEMORY : CODEC_DAMAGED;
}

static void xz_close(void *decoder) {
    lzma_end(decoder);
    free(decoder);
}

/* A skippable frame, as pzstd writes, counts as a member without data. */
static bool zstd_starts_member(struct span bytes) {
    uint32_t magic;
    if (bytes.size < sizeof magic) return false;
    memcpy(&magic, bytes.data, sizeof magic);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static void *zstd_open(void) {
    ZSTD_DCtx *context = ZSTD_createDCtx();
    int longest_window = ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound;
    if (context) ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, longest_window);
    return context;
}

static enum codec_result zstd_step(void *decoder, struct codec_buffers *buffers) {
    ZSTD_inBuffer in = {.src = buffers->in, .size = buffers->in_size};
    ZSTD_outBuffer out = {.dst = buffers->out, .size = buffers->out_size};
    size_t status = ZSTD_decompressStream(decoder, &out, &in);
    advance(buffers, in.size - in.pos, out.size - out.pos);
    if (!ZSTD_isError(status)) return status == 0 ? CODEC_MEMBER_ENDED : CODEC_MORE;
    bool lacks_memory = ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation;
    return lacks_memory ? CODEC_NO_MEMORY : CODEC_DAMAGED;
}

static void zstd_close(void *decoder) {
    ZSTD_freeDCtx(decoder);
}

const struct codec *codec_detect(struct span first_bytes) {
    static const struct codec codecs[] = {
        {"gzip", gzip_starts_member, gzip_open, gzip_step, gzip_close},
        {"bzip2", bzip2_starts_member, bzip2_open, bzip2_step, bzip2_close},
        {"xz", xz_starts_member, xz_open, xz_step, xz_close},
        {"zstd", zstd_starts_member, zstd_open, zstd_step, zstd_close},
    };
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (codecs[i].starts_member(first_bytes)) return &codecs[i];
    return NULL;
}
