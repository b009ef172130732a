#include "kinds/table/queries.h"

#include <assert.h>
#include <stdlib.h>

#include "base/strtab.h"

enum { READ_BYTES = 4096 * sizeof(struct query_run) }; /* of runs at a time */

int queries_add(struct queries *queries, const int64_t *qids, size_t count, struct error *err) {
    struct query_run *last = &queries->last;
    queries->buffer.size = 0;
    for (size_t i = 0; i < count; i++) {
        if (last->rows && qids[i] != last->qid) {
            queries->is_unsorted |= qids[i] < last->qid;
            TRY(array_append(&queries->buffer, last, sizeof *last, err));
            last->rows = 0;
        }
        last->qid = qids[i];
        last->rows++;
    }
    if (!queries->buffer.size) return 0;
    return spool_push(&queries->runs, queries->buffer.data, queries->buffer.size, err);
}

/* One split's queries, while they are being written. */
struct writing {
    store_writer_t *writer;
    struct query_totals totals; /* of the queries whose starts have been written */
    uint64_t rows;              /* in those queries */

    /* The rest is only for qids that do not ascend. */
    struct strtab numbers; /* numbers the qids, as strings of eight bytes */
    /* uint64_t for each query: first its number of rows, and then, to save a second array, the
     * place in query_rows of its next row. */
    struct array sizes_or_places;
    uint64_t *query_rows;
    uint64_t placed_rows;
};

typedef int run_fn(struct writing *writing, struct query_run run, struct error *err);

static int each_run(struct queries *queries, run_fn *take, struct writing *writing,
                    struct error *err) {
    uint64_t total = spool_size(&queries->runs);
    for (uint64_t offset = 0; offset < total; offset += READ_BYTES) {
        size_t size = MIN(total - offset, READ_BYTES);
        TRY(spool_peek(&queries->runs, offset, size, &queries->buffer, err));
        const struct query_run *runs = queries->buffer.data;
        for (size_t i = 0; i < size / sizeof *runs; i++) TRY(take(writing, runs[i], err));
    }
    return 0;
}

/* Appends the start of the next query, which has this many rows. */
static int append_start(struct writing *writing, uint64_t rows, struct error *err) {
    TRY(store_writer_append(writing->writer, &writing->rows, sizeof writing->rows, err));
    writing->rows += rows;
    writing->totals.count++;
    writing->totals.longest = MAX(writing->totals.longest, rows);
    return 0;
}

static int end_starts(struct writing *writing, const char *split, struct error *err) {
    TRY(store_writer_append(writing->writer, &writing->rows, sizeof writing->rows, err));
    return store_writer_end(writing->writer, split, "query_starts", STORE_DERIVED, err);
}

static int take_run_as_query(struct writing *writing, struct query_run run, struct error *err) {
    return append_start(writing, run.rows, err);
}

static struct span bytes_of(const int64_t *qid) {
    return (struct span){(const char *)qid, sizeof *qid};
}

static int count_run(struct writing *writing, struct query_run run, struct error *err) {
    uint32_t query;
    TRY(strtab_intern_one(&writing->numbers, bytes_of(&run.qid), &query, err));
    TRY(array_resize(&writing->sizes_or_places, writing->numbers.count * sizeof(uint64_t), err));
    uint64_t *sizes = writing->sizes_or_places.data;
    sizes[query] += run.rows;
    return 0;
}

static int place_run(struct writing *writing, struct query_run run, struct error *err) {
    (void)err;
    uint32_t query = strtab_find_one(&writing->numbers, bytes_of(&run.qid));
    assert(query != STRTAB_ABSENT);
    uint64_t *places = writing->sizes_or_places.data;
    for (uint64_t i = 0; i < run.rows; i++)
        writing->query_rows[places[query] + i] = writing->placed_rows + i;
    places[query] += run.rows;
    writing->placed_rows += run.rows;
    return 0;
}

static int write_sorted(struct queries *queries, struct writing *writing, const char *split,
                        struct error *err) {
    TRY(each_run(queries, take_run_as_query, writing, err));
    return end_starts(writing, split, err);
}

/* A counting sort of the rows by query. */
static int write_unsorted(struct queries *queries, struct writing *writing, const char *split,
                          struct error *err) {
    TRY(each_run(queries, count_run, writing, err));
    uint64_t *sizes_or_places = writing->sizes_or_places.data;
    for (size_t query = 0; query < writing->numbers.count; query++) {
        uint64_t size = sizes_or_places[query];
        sizes_or_places[query] = writing->rows;
        TRY(append_start(writing, size, err));
    }
    TRY(end_starts(writing, split, err));
    uint64_t run_count = spool_size(&queries->runs) / sizeof(struct query_run);
    if (run_count == writing->totals.count) return 0;

    writing->query_rows = array_zeroed(writing->rows, sizeof *writing->query_rows);
    if (!writing->query_rows) return error_memory(err);
    TRY(each_run(queries, place_run, writing, err));
    assert(writing->placed_rows == writing->rows);
    return store_writer_add(writing->writer, split, "query_rows", STORE_DERIVED,
                            writing->query_rows, writing->rows * sizeof *writing->query_rows, err);
}

int queries_write(struct queries *queries, store_writer_t *writer, enum split split,
                  struct query_totals *totals, struct error *err) {
    if (queries->last.rows)
        TRY(spool_push(&queries->runs, &queries->last, sizeof queries->last, err));
    struct writing writing = {.writer = writer};
    int rc = queries->is_unsorted ? write_unsorted(queries, &writing, split_names[split], err)
                                  : write_sorted(queries, &writing, split_names[split], err);
    *totals = writing.totals;
    strtab_free(&writing.numbers);
    array_free(&writing.sizes_or_places);
    free(writing.query_rows);
    return rc;
}

void queries_free(struct queries *queries) {
    spool_free(&queries->runs);
    array_free(&queries->buffer);
}
