#include "source/io/objects/object_reader.h"

#include <assert.h>
#include <stdlib.h>

#include "base/array.h"

/* A window of whole ranges, and two shorter ones: the head, and the end of the object. */
enum { MAX_RANGES = OBJECT_WINDOW_BYTES / OBJECT_RANGE_BYTES + 2 };

struct object_reader {
    const char *url;
    uint64_t size_bytes;
    bool *went_past_head;
    struct object_range ranges[MAX_RANGES]; /* a ring, in which range n is at n % MAX_RANGES */
    size_t started, ended;                  /* numbers of ranges */
    uint64_t started_bytes, ended_bytes;    /* of those ranges */
    const char *current;                    /* the bytes of the oldest range, once they are here */
    uint64_t position;                      /* of the next byte to give */
};

static size_t next_range_bytes(const object_reader_t *reader) {
    size_t usual = reader->started ? OBJECT_RANGE_BYTES : OBJECT_HEAD_BYTES;
    return MIN(usual, reader->size_bytes - reader->started_bytes);
}

size_t object_reader_held_bytes(const object_reader_t *reader) {
    return reader->started_bytes - reader->ended_bytes;
}

int object_reader_fetch_ahead(object_reader_t *reader, size_t limit_bytes, struct error *err) {
    assert(limit_bytes <= OBJECT_WINDOW_BYTES);
    for (;;) {
        size_t size = next_range_bytes(reader);
        if (!size || object_reader_held_bytes(reader) + size > limit_bytes) return 0;
        assert(reader->started - reader->ended < MAX_RANGES);
        struct object_range *range = &reader->ranges[reader->started % MAX_RANGES];
        *range = (struct object_range){.offset = reader->started_bytes, .size = size};
        TRY(object_store_start(range, reader->url, reader->size_bytes, err));
        reader->started++;
        reader->started_bytes += size;
    }
}

int object_reader_open(object_reader_t **handle, const char *url, uint64_t size_bytes,
                       bool *went_past_head, struct error *err) {
    object_reader_t *reader = calloc(1, sizeof *reader);
    *handle = reader;
    if (!reader) return error_memory(err);
    reader->url = url;
    reader->size_bytes = size_bytes;
    reader->went_past_head = went_past_head;
    return object_reader_fetch_ahead(reader, OBJECT_HEAD_BYTES, err);
}

static struct object_range *oldest_range(object_reader_t *reader) {
    assert(reader->ended < reader->started);
    return &reader->ranges[reader->ended % MAX_RANGES];
}

static void end_oldest_range(object_reader_t *reader) {
    struct object_range *range = oldest_range(reader);
    object_store_end(range);
    reader->ended++;
    reader->ended_bytes += range->size;
    reader->current = NULL;
}

int object_reader_next(object_reader_t *reader, size_t limit_bytes, struct span *bytes,
                       struct error *err) {
    *bytes = span_of("");
    if (reader->current && reader->position == reader->ended_bytes + oldest_range(reader)->size)
        end_oldest_range(reader);
    if (reader->position == reader->size_bytes) return 0;
    if (!reader->current && reader->ended > 0) {
        if (reader->went_past_head) *reader->went_past_head = true;
        TRY(object_reader_fetch_ahead(reader, OBJECT_WINDOW_BYTES, err));
    }
    const struct object_range *range = oldest_range(reader);
    if (!reader->current) TRY(object_store_await(range, &reader->current, err));
    size_t given = reader->position - range->offset;
    *bytes = (struct span){reader->current + given, MIN(limit_bytes, range->size - given)};
    reader->position += bytes->size;
    return 0;
}

void object_reader_close(object_reader_t **handle) {
    object_reader_t *reader = *handle;
    if (!reader) return;
    while (reader->ended < reader->started) end_oldest_range(reader);
    free(reader);
    *handle = NULL;
}
