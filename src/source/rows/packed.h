/* packed: puts numbers, arrays and texts into a run of bytes, and takes them out again in the same
 * order. Each item starts at a multiple of 8 bytes, so an array is used where it lies.
 *
 * The bytes may come from anywhere. Taking fails with -EBADMSG if they do not hold what is asked
 * for, and allocates nothing until the bytes are known to be there. */
#pragma once
#include "base/array.h"

int packed_put_number(struct array *bytes, uint64_t number, struct error *err);

/* Puts the size of the data, and then the data. */
int packed_put(struct array *bytes, const void *data, size_t size, struct error *err);

/* Like packed_put, but the caller writes the data to *data, before it puts anything else. */
int packed_put_room(struct array *bytes, size_t size, void **data, struct error *err);

int packed_put_texts(struct array *bytes, const struct span *texts, size_t count,
                     struct error *err);

/* The error for bytes that make no sense. */
#define packed_nonsense(err) error_set(err, -EBADMSG, "its content makes no sense")

/* These take an item off the front of *rest, which must lie in a struct array. */

int packed_take_number(struct span *rest, uint64_t *number, struct error *err);

/* *data is then *count items of item_size bytes, within the bytes. */
int packed_take(struct span *rest, size_t item_size, const void **data, size_t *count,
                struct error *err);

/* Like packed_take, but replaces the content of out by a copy. */
int packed_take_copy(struct span *rest, size_t item_size, struct array *out, struct error *err);

/* Replaces the content of texts by a struct span for each text. They are valid UTF-8. */
int packed_take_texts(struct span *rest, struct array *texts, struct error *err);
