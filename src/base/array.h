/* array: growable runs of bytes, and small helpers for sizes. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX */

#include "base/error.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_SIZE_T__ != 8
#error "index files and batches are laid out for 64-bit little-endian machines"
#endif

#define COUNT_OF(fixed) (sizeof(fixed) / sizeof((fixed)[0]))

/* Every array has this many bytes of room past its capacity, so that a scan may load whole words
 * and vectors at its end. */
enum { ARRAY_SLACK = 64 };

enum { HUGE_PAGE = 2 << 20 };

/* All zeros is an empty array. */
struct array {
    void *data;
    size_t size, capacity; /* in bytes */
};

int array_reserve(struct array *array, size_t capacity, struct error *err);
int array_append(struct array *array, const void *data, size_t size, struct error *err);

/* Sets the size. Bytes that this adds are zero. */
int array_resize(struct array *array, size_t size, struct error *err);
void array_free(struct array *array);

/* calloc for an array that may be empty or very large. Release it with free. */
void *array_zeroed(size_t count, size_t item_size);

static inline uint64_t divide_up(uint64_t value, uint64_t divisor) {
    return value / divisor + (value % divisor != 0);
}

static inline size_t align_up(size_t value, size_t alignment) {
    return divide_up(value, alignment) * alignment;
}
