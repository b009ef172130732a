/* records: turns a block of rows into the records of the index. */
#pragma once
#include "kinds/table/table.h"

/* A view of a block's rows. Each array has an entry for each row, or is NULL if there are none. */
struct table_rows {
    size_t count;
    const float *labels;
    const float *weights; /* NaN where a row has none */
    const int64_t *qids;  /* COLUMN_NO_INTEGER where a row has none */
    struct block_features features;
};

/* All zeros is empty. It keeps its memory from one block to the next. */
struct records {
    _Alignas(64) struct array words; /* uint32_t */
    struct array starts;             /* uint64_t, in words */
    struct array sizes;              /* uint32_t */
    struct array hashes;             /* uint64_t, of each record, if asked for */
    uint64_t values;                 /* present in all of them */
    size_t reach;                    /* one past the last of those in any row */
    size_t with_weight, with_qid;    /* rows */
};

int records_encode(struct records *records, const struct table_rows *rows, bool hashed,
                   struct error *err);
void records_free(struct records *records);
