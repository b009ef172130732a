/* module: the interface of the loadable Parquet module, which wraps Apache Arrow's reader.
 * Arrow is large and is C++, so only the indexing process loads it, and only when it meets Parquet.
 * One thread at a time may use an open file. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "source/formats/arrow/abi.h"

/* The name of the module's struct parquet_module. Its number is the version of this interface. */
#define PARQUET_MODULE_SYMBOL "feederd_parquet_1"

/* Arrow's words for why a call failed. */
struct parquet_cause {
    char text[512];
};

struct parquet_module {
    /* Opens the Parquet file in data, which must outlive it, or returns NULL. On success the caller
     * must release *schema. *described_bytes is the size of the file according to its footer: if
     * that equals size, no other file can be among the bytes. */
    void *(*open)(const void *data, size_t size, struct ArrowSchema *schema,
                  size_t *described_bytes, struct parquet_cause *cause);
    /* Starts a stream of batches that have only the given fields of the schema. The fields must be
     * in ascending order, and not of nested types. The caller must release *stream. */
    bool (*read)(void *file, const int *fields, size_t count, size_t threads,
                 struct ArrowArrayStream *stream, struct parquet_cause *cause);
    /* Closes a file. Its stream must have been released, but batches may outlive it. */
    void (*close)(void *file);
};
