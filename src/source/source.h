/* source: reads a list of files on several threads, and hands their rows to the caller in blocks.
 * Rows, warnings and errors come in file order, whatever the number of threads. A block belongs to
 * this module, and lasts only until the sink's commit returns. */
#pragma once
#include "source/io/files.h"
#include "source/request.h"

/* Receives a block of at least one row. worker is the number of the calling thread, which is below
 * the request's thread count. A negative result stops the reading. */
typedef int source_sink_fn(void *context, size_t worker, const struct source_block *block,
                           struct error *err);

/* Where the blocks go. Each block passes through prepare and then commit on the same worker, and
 * that worker gets no other block in between. */
struct source_sink {
    void *context;
    source_sink_fn *prepare; /* runs for several blocks at once; may be NULL */
    source_sink_fn *commit;  /* runs for one block at a time, in file order */
};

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

/* Sets present[i] to whether the first file with data has column i of the request, whatever its
 * type. The columns must be optional and named, and no file a pipe. It reads only the start of that
 * file, and adds nothing to the report. */
int source_find_columns(const struct source_request *request, const struct source_files *files,
                        bool *present, struct error *err);

/* Like source_read, for files that need not have the label, such as those of infer_path. The blocks
 * come without the request's last column, or its last labelled_only columns. */
int source_read_unlabelled(const struct source_request *request, const struct source_files *files,
                           const struct source_sink *sink, struct source_totals *totals,
                           struct error *err);
