/* fill: sample s of a table's split is its row s. */
#include <string.h>

#include "kinds/table/table.h"
#include "sample/prefetch.h"

/* A record, taken apart. The values are floats, as the index has them. */
struct record {
    uint32_t label, weight;
    int64_t qid;
    const uint32_t *indices; /* NULL for a run */
    const uint32_t *values;
    size_t count;
};

#define FLOAT_ONE UINT32_C(0x3F800000)
#define FLOAT_MISSING UINT32_C(0x7FC00000)

void table_row_lengths(const void *plan, const struct row_block *rows, size_t length_id,
                       int64_t *sizes) {
    (void)length_id;
    const uint32_t *present = ((const struct table_plan *)plan)->sizes;
    for (size_t i = 0; i < rows->count; i++) sizes[i] = present[rows->samples[i]];
}

static struct record record_at(const uint32_t *at) {
    uint32_t head = *at++;
    struct record record = {.label = *at++, .count = head & RECORD_LENGTH};
    record.weight = head & RECORD_WEIGHT ? *at++ : FLOAT_ONE;
    if (head & RECORD_QID) {
        memcpy(&record.qid, at, sizeof record.qid);
        at += 2;
    }
    record.indices = head & RECORD_SPARSE ? at : NULL;
    record.values = record.indices ? at + record.count : at;
    return record;
}

static void put_dense(const struct record *record, size_t width, uint32_t *out) {
    size_t run = record->indices ? 0 : record->count;
    memcpy(out, record->values, run * sizeof *out);
    for (size_t i = run; i < width; i++) out[i] = FLOAT_MISSING;
    for (size_t i = run; i < record->count; i++) out[record->indices[i]] = record->values[i];
}

/* Returns the number of values. */
static size_t put_sparse(const struct record *record, uint32_t *values, uint32_t *indices) {
    if (record->indices) {
        memcpy(values, record->values, record->count * sizeof *values);
        memcpy(indices, record->indices, record->count * sizeof *indices);
        return record->count;
    }
    size_t kept = 0; /* a run never ends in a gap, so this writes nothing past the last value */
    for (uint32_t i = 0; i < record->count; i++) {
        values[kept] = record->values[i];
        indices[kept] = i;
        kept += record->values[i] != FLOAT_MISSING;
    }
    return kept;
}

void table_fill(const void *plan, const struct row_block *rows) {
    const struct table_plan *own = plan;
    void *const *column = rows->columns;
    uint32_t *values = *column++, *indices = own->layout == LAYOUT_SPARSE ? *column++ : NULL;
    memcpy(*column++, rows->samples, rows->count * sizeof *rows->samples);
    uint32_t *labels = own->shape.has_label ? *column++ : NULL,
             *weights = own->shape.has_weight ? *column++ : NULL;
    int64_t *qids = own->shape.has_qid ? *column : NULL;
    const uint32_t *starts[SAMPLE_BLOCK];
    size_t count = rows->count;
    for (size_t i = 0; i < count; i++) starts[i] = own->records + own->starts[rows->samples[i]];
    for (size_t i = 0, at = 0, asked = 0; i < count; i++) {
        while (asked < MIN(i + PREFETCH_AHEAD, count))
            prefetch_row(starts[asked++], own->mean_size);
        struct record record = record_at(starts[i]);
        if (labels) labels[i] = record.label;
        if (weights) weights[i] = record.weight;
        if (qids) qids[i] = record.qid;
        if (indices)
            at += put_sparse(&record, values + at, indices + at);
        else
            put_dense(&record, own->shape.features, values + i * own->shape.features);
    }
}
