/* module: the interface of the loadable Parquet module, which wraps Apache Arrow's reader.
 * Arrow is large and is C++, so only the indexing process loads it, and only when it meets Parquet.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "source/formats/arrow/abi.h"

#define PARQUET_MODULE_SYMBOL "feederd_parquet_1"

struct parquet_cause {
    char text[512];
};

struct parquet_module {
    /* Opens the file in data, which must outlive it. NULL after a failure. *extent is the size that
     * its metadata accounts for: if that is all of it, no other file can be among the bytes. */
    void *(*open)(const void *data, size_t size, struct ArrowSchema *schema, size_t *extent,
                  struct parquet_cause *cause);
    /* Streams the given fields, which are flat and ascending, a row group at a time. */
    bool (*read)(void *file, const int *fields, size_t count, size_t threads,
                 struct ArrowArrayStream *stream, struct parquet_cause *cause);
    /* After the stream has been released. */
    void (*close)(void *file);
};
