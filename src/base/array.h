/* array: a growable buffer of bytes, and small helpers for sizes.
 * An array owns its memory, which may move whenever the array grows. Not thread-safe. */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX */

#include "base/error.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_SIZE_T__ != 8
#error "index files and batches are laid out for 64-bit little-endian machines"
#endif

/* The number of elements in a C array. Not for pointers. */
#define COUNT_OF(fixed) (sizeof(fixed) / sizeof((fixed)[0]))

/* This many bytes are allocated past an array's capacity, so that a scan may load whole words and
 * vectors at the end of the data. Their content is undefined. */
enum { ARRAY_SLACK = 64 };

enum { HUGE_PAGE = 2 << 20 }; /* in bytes */

/* A zeroed struct is an empty array. A call that fails leaves the array as it was. */
struct array {
    void *data;
    size_t size, capacity; /* in bytes */
};

/* Makes the capacity at least this many bytes. Afterwards data is not NULL, even for 0 bytes. */
int array_reserve(struct array *array, size_t capacity, struct error *err);

/* Copies size bytes to the end of the array. data must not point into the array. */
int array_append(struct array *array, const void *data, size_t size, struct error *err);

/* Sets the size. Any bytes that this adds are zero. */
int array_resize(struct array *array, size_t size, struct error *err);

/* Frees the memory and leaves an empty array, which may be used again. */
void array_free(struct array *array);

/* calloc for a C array that may be empty or very large: NULL always means out of memory. Release
 * the result with free. */
void *array_zeroed(size_t count, size_t item_size);

/* value / divisor, rounded up. It cannot overflow. */
static inline uint64_t divide_up(uint64_t value, uint64_t divisor) {
    return value / divisor + (value % divisor != 0);
}

/* The smallest multiple of alignment that is at least value. */
static inline size_t align_up(size_t value, size_t alignment) {
    return divide_up(value, alignment) * alignment;
}
