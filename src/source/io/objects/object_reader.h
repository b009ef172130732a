/* object_reader: reads one object from its start, while its next ranges are fetched on several
 * connections. Only the first OBJECT_HEAD_BYTES are fetched until the reader goes past them, so a
 * look at the format of a large object is cheap. One thread at a time may use a reader. */
#pragma once
#include "source/io/objects/object_store.h"

enum { OBJECT_HEAD_BYTES = 1 << 20 };

typedef struct object_reader object_reader_t;

/* Starts to fetch the head. url must outlive the reader. Call object_reader_close even after a
 * failure. If went_past_head is not NULL, the reader sets it once it does. */
int object_reader_open(object_reader_t **reader, const char *url, uint64_t size_bytes,
                       bool *went_past_head, struct error *err);

/* Starts further ranges, as long as the reader then holds at most this many bytes. */
int object_reader_fetch_ahead(object_reader_t *reader, size_t limit_bytes, struct error *err);

/* The bytes that are fetched or being fetched, and not yet freed. */
size_t object_reader_held_bytes(const object_reader_t *reader);

/* Gives at most limit_bytes of the next bytes, which last until the next call. They are none only
 * at the end. */
int object_reader_next(object_reader_t *reader, size_t limit_bytes, struct span *bytes,
                       struct error *err);

/* Frees *reader, which may be NULL, and clears it. */
void object_reader_close(object_reader_t **reader);
