/* dtype: the element types of a batch's columns, named as NumPy names them. */
#pragma once
#include <stddef.h>

enum { BATCH_LIMIT = 256 << 20 }; /* in bytes */

enum dtype { DTYPE_BOOL, DTYPE_INT32, DTYPE_INT64, DTYPE_FLOAT32, DTYPE_COUNT };

static inline const char *dtype_name(enum dtype dtype) {
    static const char *const names[DTYPE_COUNT] = {"bool", "int32", "int64", "float32"};
    return names[dtype];
}

static inline size_t dtype_size(enum dtype dtype) {
    static const size_t sizes[DTYPE_COUNT] = {1, 4, 8, 4};
    return sizes[dtype];
}
