/* source: reads a list of files on all threads and hands their rows over in blocks, in order. */
#pragma once
#include "source/io/files.h"
#include "source/request.h"

typedef int source_sink_fn(void *context, size_t worker, const struct source_block *block,
                           struct error *err);

/* Each block goes through both steps on one thread. worker is below the request's thread count. */
struct source_sink {
    void *context;
    source_sink_fn *prepare; /* runs for several blocks at once; may be NULL */
    source_sink_fn *commit;  /* runs for one block at a time, in file order */
};

struct source_totals {
    uint64_t bad_rows, bytes;
};

/* Adds to the totals. The error is the first in file order. */
int source_read(const struct source_request *request, const struct source_files *files,
                const struct source_sink *sink, struct source_totals *totals, struct error *err);

/* The same for files that lack the request's last column, as infer_path lacks the label. It is left
 * out of the key 'columns' too. */
int source_read_unlabelled(const struct source_request *request, const struct source_files *files,
                           const struct source_sink *sink, struct source_totals *totals,
                           struct error *err);
