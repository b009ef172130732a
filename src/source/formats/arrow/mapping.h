/* mapping: makes the whole of a reader's input available in memory, as Parquet and Arrow need,
 * since they are read from their end. A plain file is mapped as it is. A pipe, an object or a
 * compressed file is first copied to a scratch file. It runs on the thread that is cutting the
 * reader. */
#pragma once
#include "source/formats/reader.h"

/* All zeros is an empty input. */
struct mapping {
    char *data; /* read-only */
    size_t size;
};

/* Maps the input of a reader that has not dropped any bytes. It may read the input to its end. */
int mapping_open(struct mapping *mapping, struct reader *reader, struct error *err);

/* Gives back the pages that have been read, which would otherwise count as the process's memory.
 * The data stays valid, and is read from the file again if it is needed. */
void mapping_drop_pages(const struct mapping *mapping);

void mapping_close(struct mapping *mapping);
