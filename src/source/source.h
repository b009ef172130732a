/* source: reads a list of files on several threads, and hands their rows to the caller in blocks.
 * Rows, warnings and errors come in file order, whatever the number of threads. A block belongs to
 * this module, and lasts only until the sink's commit returns. */
#pragma once
#include "source/io/files.h"
#include "source/request.h"
#include "source/sink.h"

/* Raise this when a reader in source/ makes other rows of the same file than it did in the last
 * release. Every cached index and part is then rebuilt, while the versions that streams have pinned
 * stay. */
enum { READER_REVISION = 1 };

struct source_totals {
    uint64_t bad_rows; /* skipped under bad_rows: skip */
    uint64_t bytes;    /* of the files as they are stored, so before decompression */
};

/* Reads all the files and adds to *totals. The calling thread is one of the workers. If several
 * things are wrong, the error is the first in file order. */
int source_read(const struct source_request *request, const struct source_files *files,
                const struct source_sink *sink, struct source_totals *totals, struct error *err);

/* For a sink's prepare, if the request keeps lines: treats one of the block's rows as a bad row,
 * for the cause that err holds on entry. Under bad_rows: skip it counts the row and returns 0, and
 * the caller must leave the row out. Otherwise it fails, and if prepare returns that failure, the
 * error gets the row's file and line. It always fails for a cause other than -EINVAL, and in a
 * token file, where a row may span blocks. */
int source_reject_row(const struct source_block *block, size_t row, struct error *err);
