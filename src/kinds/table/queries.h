/* queries: finds the rows of each query in one split of a table, and writes that to the index.
 *
 * A *run* is a stretch of adjacent rows with one qid. Runs wait on disk until the split has been
 * read. If their qids ascend, each is a query, and memory does not grow with them. Otherwise the
 * qids are numbered in memory, to find the queries that have several runs. Not thread-safe. */
#pragma once
#include "base/spool.h"
#include "kinds/kind.h"

struct query_run {
    int64_t qid;
    uint64_t rows;
};

/* {.runs.folder = folder} is empty. Its members are private. */
struct queries {
    struct spool runs;     /* those that have ended */
    struct query_run last; /* it has no rows before the first */
    bool is_unsorted;      /* some qid is below the one before it */
    struct array buffer;   /* struct query_run: on their way to or from the spool */
};

struct query_totals {
    uint64_t count;
    uint64_t longest; /* in rows */
};

/* Takes the qids of the next rows. */
int queries_add(struct queries *queries, const int64_t *qids, size_t count, struct error *err);

/* Writes the split's arrays query_starts and, if it is needed, query_rows. Then only queries_free
 * may follow. */
int queries_write(struct queries *queries, store_writer_t *writer, enum split split,
                  struct query_totals *totals, struct error *err);

void queries_free(struct queries *queries);
