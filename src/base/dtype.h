/* dtype: the element types of a batch's columns, which the daemon and the clients share. */
#pragma once
#include <stddef.h>

enum { BATCH_LIMIT = 256 << 20 }; /* the size of the largest batch, in bytes */

/* The values equal those of the public enum feeder_dtype. */
enum dtype { DTYPE_BOOL, DTYPE_INT32, DTYPE_INT64, DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_COUNT };

/* The name that NumPy and the protocol use. */
static inline const char *dtype_name(enum dtype dtype) {
    static const char *const names[DTYPE_COUNT] = {
        [DTYPE_BOOL] = "bool",       [DTYPE_INT32] = "int32",     [DTYPE_INT64] = "int64",
        [DTYPE_FLOAT32] = "float32", [DTYPE_FLOAT64] = "float64",
    };
    return names[dtype];
}

/* The size of one element, in bytes. */
static inline size_t dtype_size(enum dtype dtype) {
    static const size_t sizes[DTYPE_COUNT] = {
        [DTYPE_BOOL] = 1,    [DTYPE_INT32] = 4,   [DTYPE_INT64] = 8,
        [DTYPE_FLOAT32] = 4, [DTYPE_FLOAT64] = 8,
    };
    return sizes[dtype];
}
