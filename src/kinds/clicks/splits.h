/* splits: takes encoded rows in file order, cuts them into splits and writes them to the index.
 * The end of 'path' is not known until it comes, so the rows that a tail would take wait on disk.
 */
#pragma once
#include "base/spool.h"
#include "kinds/common/overlap.h"
#include "kinds/encoder/rows.h"

struct splits {
    const struct index_job *job;
    const struct row_format *format;
    uint64_t cuts[SPLIT_COUNT]; /* the most rows that each takes from 'path' */
    uint64_t head, tail;        /* rows held out at each end of it */
    enum split open;            /* that is being written */
    uint64_t rows[SPLIT_COUNT];
    size_t dictionaries; /* the categorical fields, which are the first */
    uint64_t *unknown;   /* [SPLIT_COUNT][dictionaries] */
    uint64_t clicks[SPLIT_COUNT];
    FILE *by_label[2]; /* uint64_t: the training rows with each label */
    struct spool waiting;
    struct overlap overlap;
    struct array popped, scratch;
};

/* Call splits_free after success or failure. */
int splits_init(struct splits *splits, const struct index_job *job, const struct row_format *format,
                struct error *err);
void splits_free(struct splits *splits);

/* Both are for the files of one split, and those of 'path' come first. */
int splits_add(struct splits *splits, enum split files, const uint32_t *rows, size_t count,
               struct error *err);
int splits_end(struct splits *splits, enum split files, struct error *err);
