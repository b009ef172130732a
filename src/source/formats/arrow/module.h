/* module: the interface of the loadable module that wraps Apache Arrow's readers of Parquet and of
 * its own IPC formats. Arrow is large and is C++, so only the indexing process loads it, and only
 * when it meets such a file. One thread at a time may use an open file. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "source/formats/arrow/abi.h"

/* The name of the module's struct arrow_module. Its number is the version of this interface. */
#define ARROW_MODULE_SYMBOL "feederd_arrow_4"

enum arrow_container { CONTAINER_PARQUET, CONTAINER_FILE, CONTAINER_STREAM };

/* Arrow's words, such as those for why a call failed. */
struct arrow_words {
    char text[1024];
};

struct arrow_options {
    bool lists_structs; /* a struct is a field too, just before its members */
    bool has_long_rows; /* so batches must be sized by their bytes, not by their number of values */
};

struct arrow_contents {
    /* The members of structs are fields of their own, named like "a.b". */
    struct ArrowSchema schema;
    /* For Parquet, the size of the file according to its footer: if that is all the bytes, no other
     * file can be among them. For a stream, where it ends. Otherwise 0. */
    size_t described_bytes;
    bool is_empty;      /* it surely has no rows */
    bool is_unfinished; /* a stream that lacks the marker of its end */
};

struct arrow_module {
    /* Opens the file in data, which must outlive it, or returns NULL. On success the caller must
     * release contents->schema. */
    void *(*open)(enum arrow_container container, const void *data, size_t size,
                  struct arrow_options options, struct arrow_contents *contents,
                  struct arrow_words *cause);
    /* The same for a Parquet file of this size in an object store. Only its footer is fetched, and
     * later the fields that are read. */
    void *(*open_object)(const char *url, size_t size, struct arrow_options options,
                         struct arrow_contents *contents, struct arrow_words *cause);
    /* Names the type of a field of the schema, such as "list<item: int64>". */
    void (*name_type)(void *file, int field, struct arrow_words *name);
    /* Starts a stream of small batches that have only the given fields, which must be at least one,
     * in ascending order. The caller must release *stream. Its schema may differ from the file's in
     * the unit of a timestamp. */
    bool (*read)(void *file, const int *fields, size_t count, size_t threads,
                 struct ArrowArrayStream *stream, struct arrow_words *cause);
    /* Closes a file. Its stream must have been released, but batches may outlive it. */
    void (*close)(void *file);
};
