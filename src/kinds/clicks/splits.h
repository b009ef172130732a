/* splits: takes encoded rows in file order, cuts them into splits and writes them to the index.
 *
 * The rows of valid_path, test_path and infer_path go straight to their splits. Those of 'path' are
 * cut into test, valid and train if the holdout is its head, and into train, valid and test if it
 * is its tail. The end of 'path' is not known until it comes, so the rows that may turn out to be
 * the tail wait on disk. So do those that are held out by their time. Not thread-safe. */
#pragma once
#include "base/spool.h"
#include "kinds/clicks/log_format.h"
#include "kinds/common/overlap.h"

enum { NON_CLICK, CLICK, LABEL_VALUES };

struct splits {
    const struct index_job *job;
    const struct log_format *format;
    uint64_t quotas[SPLIT_COUNT]; /* the most rows that each split takes from 'path' */
    uint64_t head_rows;           /* held out at the start of 'path' */
    uint64_t tail_rows;           /* held out at its end */
    enum split current;           /* the split that is being written */

    /* Counts of what has been written. */
    uint64_t rows[SPLIT_COUNT];
    uint64_t clicks[SPLIT_COUNT];
    struct id_counts *ids[SPLIT_COUNT]; /* for each field */
    struct overlap overlap;

    FILE *rows_by_label[LABEL_VALUES]; /* uint64_t: the numbers of the training rows with each */
    struct spool possible_tail;
    struct spool later[SPLIT_COUNT]; /* the rows that holdout: time has put in valid and in test */
    struct array gathered;           /* rows that have left a spool, or that are of one split */
    struct array scratch;
};

/* Borrows the job and the format. Call splits_free after success or failure. */
int splits_init(struct splits *splits, const struct index_job *job, const struct log_format *format,
                struct error *err);
void splits_free(struct splits *splits);

/* Adds rows from the files of one split. Those of 'path' count as train's, and come first. */
int splits_add(struct splits *splits, enum split files, const uint32_t *rows, size_t count,
               struct error *err);

/* Says that those files have ended. 'path' must have had more rows than are held out. */
int splits_end(struct splits *splits, enum split files, struct error *err);
