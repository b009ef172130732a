/* table: rows of numbers. This header is shared by the files of this kind.
 *
 * The index has "table.shape" and, for each split:
 *   <split>.records  the rows as records, one after another
 *   <split>.starts   uint64_t: where each record starts, in 32-bit words
 *   <split>.sizes    uint32_t: the number of values in each row that are not missing
 *
 * From layout 1 on, a table with qids also has these, with queries in order of first appearance:
 *   <split>.query_starts  uint64_t: the number of rows in all earlier queries, and last the total
 *   <split>.query_rows    uint64_t: the rows of each query in turn; left out if that is file order
 *
 * If some features are categorical, "table.categorical" (uint32_t) has their places in a row, and
 * each has a lookup. Qids that are text have the lookup "qid".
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

#define FLOAT_MISSING UINT32_C(0x7FC00000) /* the bits of the NaN for a missing value */

enum {
    RECORD_FIXED_WORDS = 2, /* the head and the label */
    RECORD_QID_WORDS = 2,
};

struct table_shape {
    uint32_t features;
    uint32_t has_label, has_weight, has_qid;
};

enum qid_type { QID_INTEGER, QID_TEXT };

#define QID_LOOKUP "qid"

struct table_settings {
    const char *label, *weight, *qid;
    const json_t *features, *labels, *categorical;
    int64_t num_features;
    int64_t qid_type; /* an enum qid_type */
    bool csv_weights;
};

static inline bool table_has_label(const struct table_settings *settings) {
    return !settings->label || !span_spells(span_of(settings->label), "none");
}

enum layout { LAYOUT_DENSE, LAYOUT_SPARSE };
enum sample_shape { SHAPE_ROWS, SHAPE_GROUPS };

struct table_plan {
    /* The stream's options. */
    int64_t layout;
    int64_t sample_shape;
    int64_t max_length;

    /* The index of each column that the stream has. */
    struct {
        size_t features, values, indices, row, label, weight, qid, items_mask;
    } columns;

    struct table_shape shape;
    const uint32_t *records;
    const uint64_t *starts;
    const uint32_t *sizes;
    uint64_t row_count, word_count;
    size_t mean_size; /* of a record, in bytes */
    /* The words in each record if all are as long as they can be, and otherwise 0. A record can
     * then be found without its start, which saves a cache miss. */
    size_t stride;

    /* Only for groups. */
    const uint64_t *query_starts;
    const uint64_t *query_rows; /* NULL if the rows of each query are adjacent */
};

extern const struct kind table_kind;

int table_index(const struct index_job *job, struct error *err);
int table_verify(const store_t *store, const json_t *info, size_t threads, struct error *err);
int table_plan(struct kind_plan *plan, struct error *err);
void table_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                       int64_t *lengths);
void table_fill(const void *context, const struct row_block *rows);
kind_locate_fn table_locate;
