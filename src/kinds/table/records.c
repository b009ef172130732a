#include "kinds/table/records.h"

#include <math.h>
#include <string.h>

enum { MOST_HEAD_WORDS = 5 };

/* The present values of a row, or a dense run with gaps. */
struct features {
    const float *values;
    const uint32_t *indices; /* NULL for a run */
    size_t count;            /* of values */
    size_t present;          /* those that are not NaN */
    size_t reach;            /* one past the index of the last of those */
};

static struct features features_at(const struct block_features *all, size_t row) {
    if (all->sparse) {
        const size_t *ends = all->ends.data;
        size_t first = row ? ends[row - 1] : 0;
        size_t count = ends[row] - first;
        const uint32_t *indices = (const uint32_t *)all->indices.data + first;
        return (struct features){
            .values = (const float *)all->values.data + first,
            .indices = indices,
            .count = count,
            .present = count,
            .reach = count ? (size_t)indices[count - 1] + 1 : 0,
        };
    }
    struct features run = {.values = (const float *)all->values.data + row * all->width,
                           .count = all->width};
    while (run.count && isnan(run.values[run.count - 1])) run.count--;
    uint32_t present = 0;
    for (size_t i = 0; i < run.count; i++) present += !isnan(run.values[i]);
    run.present = present;
    run.reach = run.count;
    return run;
}

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Writes the features to out in the smaller form, enters that in the head, and returns their end.
 */
static uint32_t *put_features(const struct features *features, uint32_t *head, uint32_t *out) {
    if (features->reach > 2 * features->present) {
        *head |= RECORD_SPARSE | (uint32_t)features->present;
        size_t kept = 0;
        for (size_t i = 0; i < features->count; i++) {
            if (isnan(features->values[i])) continue;
            out[kept] = features->indices ? features->indices[i] : (uint32_t)i;
            out[features->present + kept] = bits_of(features->values[i]);
            kept++;
        }
        return out + 2 * features->present;
    }
    *head |= (uint32_t)features->reach;
    if (features->count == features->reach) {
        memcpy(out, features->values, features->count * sizeof *out);
    } else {
        for (size_t i = 0; i < features->reach; i++) out[i] = bits_of(NAN);
        for (size_t i = 0; i < features->count; i++)
            out[features->indices[i]] = bits_of(features->values[i]);
    }
    return out + features->reach;
}

/* Writes all of a record that comes before its features, and returns where those go. */
static uint32_t *put_head(struct records *records, const struct source_block *block, size_t row,
                          uint32_t *head) {
    const float *labels = block_values(block, TABLE_LABEL);
    const float *weights = block_values(block, TABLE_WEIGHT);
    const int64_t *qids = block_values(block, TABLE_QID);
    uint32_t *out = head;
    *out++ = 0;
    *out++ = bits_of(labels ? labels[row] : 0);
    if (weights && !isnan(weights[row])) {
        records->with_weight++;
        if (weights[row] != 1) {
            *head |= RECORD_WEIGHT;
            *out++ = bits_of(weights[row]);
        }
    }
    if (qids && qids[row] != COLUMN_NO_INTEGER) {
        records->with_qid++;
        *head |= RECORD_QID;
        memcpy(out, &qids[row], sizeof *qids);
        out += RECORD_QID_WORDS;
    }
    return out;
}

int records_encode(struct records *records, const struct source_block *block, bool hashed,
                   struct error *err) {
    /* No record takes more than two words for each value that it has in the block. */
    TRY(array_reserve(
        &records->words,
        block->rows * MOST_HEAD_WORDS * sizeof(uint32_t) + 2 * block->features.values.size, err));
    TRY(array_resize(&records->starts, block->rows * sizeof(uint64_t), err));
    TRY(array_resize(&records->sizes, block->rows * sizeof(uint32_t), err));
    TRY(array_resize(&records->hashes, hashed ? block->rows * sizeof(uint64_t) : 0, err));
    records->values = 0;
    records->reach = 0;
    records->with_weight = 0;
    records->with_qid = 0;

    uint32_t *first = records->words.data;
    uint32_t *head = first;
    for (size_t row = 0; row < block->rows; row++) {
        struct features features = features_at(&block->features, row);
        uint32_t *end = put_features(&features, head, put_head(records, block, row, head));
        ((uint64_t *)records->starts.data)[row] = (uint64_t)(head - first);
        ((uint32_t *)records->sizes.data)[row] = (uint32_t)features.present;
        if (hashed)
            ((uint64_t *)records->hashes.data)[row] =
                hash64(head, (size_t)(end - head) * sizeof *head);
        records->values += features.present;
        records->reach = MAX(records->reach, features.reach);
        head = end;
    }
    records->words.size = (size_t)(head - first) * sizeof *head;
    return 0;
}

void records_free(struct records *records) {
    array_free(&records->words);
    array_free(&records->starts);
    array_free(&records->sizes);
    array_free(&records->hashes);
}
