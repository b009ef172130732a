#include "base/array.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Huge pages save most of the page faults and TLB misses of indexing. This is only a hint to the
 * kernel, and covers the whole huge pages that lie inside the allocation. */
static void prefer_huge_pages(char *data, size_t size) {
    if (size < 4 * (size_t)HUGE_PAGE) return;
    size_t unaligned_bytes = align_up((uintptr_t)data, HUGE_PAGE) - (uintptr_t)data;
    size_t pages = (size - unaligned_bytes) / HUGE_PAGE;
    madvise(data + unaligned_bytes, pages * HUGE_PAGE, MADV_HUGEPAGE);
}

int array_reserve(struct array *array, size_t capacity, struct error *err) {
    if (array->data && capacity <= array->capacity) return 0;
    assert(array->data || array->capacity == 0);
    capacity = MAX(capacity, 2 * array->capacity);
    void *data = realloc(array->data, capacity + ARRAY_SLACK);
    if (!data) return error_memory(err);
    prefer_huge_pages(data, capacity);
    array->data = data;
    array->capacity = capacity;
    return 0;
}

int array_append(struct array *array, const void *data, size_t size, struct error *err) {
    TRY(array_reserve(array, array->size + size, err));
    if (size) memcpy((char *)array->data + array->size, data, size);
    array->size += size;
    return 0;
}

int array_resize(struct array *array, size_t size, struct error *err) {
    TRY(array_reserve(array, size, err));
    if (size > array->size) memset((char *)array->data + array->size, 0, size - array->size);
    array->size = size;
    return 0;
}

void array_free(struct array *array) {
    free(array->data);
    *array = (struct array){0};
}

void *array_zeroed(size_t count, size_t item_size) {
    void *data = calloc(MAX(count, 1), item_size);
    if (data) prefer_huge_pages(data, count * item_size);
    return data;
}
