#include "source/io/decompressor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "source/io/codec.h"

/* The file, and up to three layers of compression, as when a download is gzipped once more. */
enum { MAX_LAYERS = 4 };

/* Layer 0 is the file. Each later layer decodes the bytes of the one before it. */
struct layer {
    const struct codec *codec;
    void *decoder;      /* NULL between two members */
    struct array ahead; /* bytes that this layer has produced before they were needed */
    size_t taken;       /* how many of those have been used since */
};

struct decompressor {
    int fd;                  /* -1 for an object */
    object_reader_t *object; /* NULL for a local file */
    uint64_t file_bytes;
    struct layer layers[MAX_LAYERS];
    size_t last; /* the layer whose bytes the caller gets */
};

static int produce(decompressor_t *decompressor, size_t level, struct array *out,
                   struct error *err);

static struct span unused_bytes(const struct layer *layer) {
    return (struct span){(char *)layer->ahead.data + layer->taken,
                         layer->ahead.size - layer->taken};
}

/* Gives a layer at least size unused bytes, unless it ends before that. */
static int look_ahead(decompressor_t *decompressor, size_t level, size_t size, struct error *err) {
    struct layer *layer = &decompressor->layers[level];
    TRY(array_reserve(&layer->ahead, size, err));
    struct span unused = unused_bytes(layer);
    if (unused.size >= size) return 0;
    memmove(layer->ahead.data, unused.data, unused.size);
    layer->ahead.size = unused.size;
    layer->taken = 0;
    int added = 1;
    while (added > 0 && layer->ahead.size < size)
        added = produce(decompressor, level, &layer->ahead, err);
    return MIN(added, 0);
}

static int skip_padding(decompressor_t *decompressor, size_t level, struct error *err) {
    struct layer *layer = &decompressor->layers[level];
    for (;; layer->taken++) {
        TRY(look_ahead(decompressor, level, CODEC_MAGIC_BYTES, err));
        struct span unused = unused_bytes(layer);
        if (!unused.size || !is_padding(unused.data[0])) return 0;
    }
}

/* Returns 1, or 0 if the input has ended. */
static int start_member(decompressor_t *decompressor, size_t level, struct error *err) {
    struct layer *layer = &decompressor->layers[level];
    TRY(skip_padding(decompressor, level - 1, err));
    struct span next = unused_bytes(&decompressor->layers[level - 1]);
    if (!next.size) return 0;
    if (!layer->codec->starts_member(next))
        return error_set(err, -EIO,
                         "other bytes follow its %s data; if rows were appended, compress them "
                         "too, and " DAMAGE_REMEDY,
                         layer->codec->name);
    layer->decoder = layer->codec->open();
    return layer->decoder ? 1 : error_memory(err);
}

/* Takes one step in the current member. Returns the number of bytes written, which may be 0. */
static int decode(decompressor_t *decompressor, size_t level, unsigned char *out,
                  struct error *err) {
    struct layer *layer = &decompressor->layers[level];
    struct layer *below = layer - 1;
    TRY(look_ahead(decompressor, level - 1, 1, err));
    struct span input = unused_bytes(below);
    struct codec_buffers buffers = {.in = (unsigned char *)input.data,
                                    .in_size = input.size,
                                    .out_size = DECOMPRESSOR_READ_BYTES};
    buffers.out = out;
    enum codec_result result = layer->codec->step(layer->decoder, &buffers);
    below->taken += input.size - buffers.in_size;
    int written = (int)(buffers.out - out);

    if (result == CODEC_NO_MEMORY) return error_memory(err);
    bool is_cut_short = result == CODEC_MORE && !input.size && !written;
    if (result == CODEC_DAMAGED || is_cut_short)
        return error_set(err, -EIO, "cannot read it: the %s data %s; " DAMAGE_REMEDY,
                         layer->codec->name,
                         is_cut_short ? "ends early" : "has a wrong checksum or is invalid");
    if (result == CODEC_MEMBER_ENDED) {
        layer->codec->close(layer->decoder);
        layer->decoder = NULL;
    }
    return written;
}

static int read_layer(decompressor_t *decompressor, size_t level, unsigned char *out,
                      struct error *err) {
    int written = 0;
    while (written == 0) {
        if (!decompressor->layers[level].decoder) {
            int started = start_member(decompressor, level, err);
            if (started <= 0) return started;
        }
        written = decode(decompressor, level, out, err);
    }
    return written;
}

static int read_object(decompressor_t *decompressor, unsigned char *out, struct error *err) {
    struct span bytes;
    TRY(object_reader_next(decompressor->object, DECOMPRESSOR_READ_BYTES, &bytes, err));
    memcpy(out, bytes.data, bytes.size);
    decompressor->file_bytes += bytes.size;
    return (int)bytes.size;
}

static int read_file(decompressor_t *decompressor, unsigned char *out, struct error *err) {
    if (decompressor->object) return read_object(decompressor, out, err);
    ssize_t size = TEMP_FAILURE_RETRY(read(decompressor->fd, out, DECOMPRESSOR_READ_BYTES));
    if (size < 0) return error_system(err, "cannot read it");
    decompressor->file_bytes += (uint64_t)size;
    return (int)size;
}

/* Appends a layer's next bytes to out. Returns their number, which is 0 only at the end. */
static int produce(decompressor_t *decompressor, size_t level, struct array *out,
                   struct error *err) {
    TRY(array_reserve(out, out->size + DECOMPRESSOR_READ_BYTES, err));
    unsigned char *end = (unsigned char *)out->data + out->size;
    int size =
        level ? read_layer(decompressor, level, end, err) : read_file(decompressor, end, err);
    if (size > 0) out->size += (size_t)size;
    return size;
}

static int open_file(decompressor_t *decompressor, const struct source_file *file,
                     struct read_ahead *ahead, struct error *err) {
    decompressor->fd = -1;
    if (source_file_is_object(file))
        return read_ahead_open(ahead, file, &decompressor->object, err);
    decompressor->fd = open(file->path, O_RDONLY | O_CLOEXEC);
    return decompressor->fd < 0 ? error_system(err, "cannot open it") : 0;
}

int decompressor_open(decompressor_t **handle, const struct source_file *file,
                      struct read_ahead *ahead, struct error *err) {
    decompressor_t *decompressor = calloc(1, sizeof *decompressor);
    *handle = decompressor;
    if (!decompressor) return error_memory(err);
    TRY(open_file(decompressor, file, ahead, err));
    for (;;) {
        size_t last = decompressor->last;
        TRY(look_ahead(decompressor, last, CODEC_MAGIC_BYTES, err));
        const struct codec *codec = codec_detect(unused_bytes(&decompressor->layers[last]));
        if (!codec) return 0;
        if (last + 1 == MAX_LAYERS)
            return error_set(err, -E2BIG, "it is compressed over %d times, the limit; unpack it",
                             MAX_LAYERS - 1);
        decompressor->last++;
        decompressor->layers[decompressor->last].codec = codec;
    }
}

int decompressor_read(decompressor_t *decompressor, struct array *out, struct error *err) {
    struct layer *layer = &decompressor->layers[decompressor->last];
    struct span unused = unused_bytes(layer);
    if (!unused.size) return produce(decompressor, decompressor->last, out, err);
    size_t size = MIN(unused.size, DECOMPRESSOR_READ_BYTES);
    TRY(array_append(out, unused.data, size, err));
    layer->taken += size;
    return (int)size;
}

int decompressor_peek(decompressor_t *decompressor, size_t size, struct span *bytes,
                      struct error *err) {
    TRY(look_ahead(decompressor, decompressor->last, size, err));
    *bytes = unused_bytes(&decompressor->layers[decompressor->last]);
    return 0;
}

uint64_t decompressor_file_bytes(const decompressor_t *decompressor) {
    return decompressor->file_bytes;
}

bool decompressor_is_compressed(const decompressor_t *decompressor) {
    return decompressor->last > 0;
}

void decompressor_close(decompressor_t **handle) {
    decompressor_t *decompressor = *handle;
    if (!decompressor) return;
    for (size_t i = 0; i < MAX_LAYERS; i++) {
        struct layer *layer = &decompressor->layers[i];
        if (layer->decoder) layer->codec->close(layer->decoder);
        array_free(&layer->ahead);
    }
    if (decompressor->fd >= 0) close(decompressor->fd);
    object_reader_close(&decompressor->object);
    free(decompressor);
    *handle = NULL;
}
