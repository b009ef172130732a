/* table: numeric rows. Shared by the files of this kind.
 *
 * Its index has "table.shape" and, for each split, "<split>.records": the rows one after another,
 * with "<split>.starts" (uint64_t, in words) and "<split>.sizes" (uint32_t, values present).
 *
 * A record is 32-bit words: a head; the label; the weight, unless it is 1; the qid, in two words,
 * if there is one; and the features. Those are a run of values up to the last one present, with NaN
 * in the gaps, unless indices and then values take less room. The form follows from the values
 * alone, so a table has one fingerprint in any file format, and sparse data stays sparse. */
#pragma once
#include "kinds/kind.h"

#define RECORD_SPARSE (UINT32_C(1) << 31)
#define RECORD_WEIGHT (UINT32_C(1) << 30)
#define RECORD_QID (UINT32_C(1) << 29)
#define RECORD_LENGTH (RECORD_QID - 1) /* the head's other bits: the number of values stored */

struct table_shape {
    uint32_t features;
    uint32_t has_label, has_weight, has_qid;
};

struct table_settings {
    const char *label, *weight, *qid;
    const json_t *features;
    int64_t num_features;
    bool csv_weights;
};

enum layout { LAYOUT_DENSE, LAYOUT_SPARSE };

struct table_plan {
    int64_t layout;
    struct table_shape shape;
    const uint32_t *records, *sizes;
    size_t mean_size; /* of a record, in bytes */
    const uint64_t *starts;
};

extern const struct kind table_kind;

int table_index(const struct index_job *job, struct error *err);
int table_plan(struct kind_plan *plan, struct error *err);
void table_row_lengths(const void *plan, const struct row_block *rows, size_t length_id,
                       int64_t *sizes);
void table_fill(const void *plan, const struct row_block *rows);
