/* table: rows of numbers. This header is shared by the files of this kind.
 *
 * The index has "table.shape" and, for each split:
 *   <split>.records  the rows as records, one after another
 *   <split>.starts   uint64_t: where each record starts, in 32-bit words
 *   <split>.sizes    uint32_t: the number of values in each row that are not missing
 *
 * If some features are categorical, "table.categorical" (uint32_t) has their places in a row, and
 * each has a lookup.
 *
 * A record is made of 32-bit words:
 *   the head      the flags below, and the number of values stored
 *   the label
 *   the weight    only with RECORD_WEIGHT; otherwise it is 1
 *   the qid       in two words, only with RECORD_QID
 *   the features  a run of values up to the last one that is present, with NaN for missing ones;
 * or, with RECORD_SPARSE, the indices of the present ones and then their values
 *
 * A record takes whichever form is smaller. That depends on the values alone, so a table has one
 * fingerprint in any file format, and sparse data stays sparse. */
#pragma once
#include "kinds/kind.h"

#define RECORD_SPARSE (UINT32_C(1) << 31)
#define RECORD_WEIGHT (UINT32_C(1) << 30)
#define RECORD_QID (UINT32_C(1) << 29)
#define RECORD_LENGTH (RECORD_QID - 1) /* the head's other bits: the number of values stored */

enum {
    RECORD_FIXED_WORDS = 2, /* the head and the label */
    RECORD_QID_WORDS = 2,
};

struct table_shape {
    uint32_t features;
    uint32_t has_label, has_weight, has_qid;
};

struct table_settings {
    const char *label, *weight, *qid;
    const json_t *features, *labels, *categorical;
    int64_t num_features;
    bool csv_weights;
};

static inline bool table_has_label(const struct table_settings *settings) {
    return !settings->label || !span_spells(span_of(settings->label), "none");
}

enum layout { LAYOUT_DENSE, LAYOUT_SPARSE };

struct table_plan {
    int64_t layout; /* the stream's option */

    /* The index of each column that the stream has. */
    struct {
        size_t features, values, indices, row, label, weight, qid;
    } columns;

    struct table_shape shape;
    const uint32_t *records;
    const uint64_t *starts;
    const uint32_t *sizes;
    size_t mean_size; /* of a record, in bytes */
    /* The words in each record if all are as long as they can be, and otherwise 0. A record can
     * then be found without its start, which saves a cache miss. */
    size_t stride;
};

extern const struct kind table_kind;

int table_index(const struct index_job *job, struct error *err);
int table_plan(struct kind_plan *plan, struct error *err);
void table_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                       int64_t *lengths);
void table_fill(const void *context, const struct row_block *rows);
