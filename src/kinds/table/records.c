#include "kinds/table/records.h"

#include <math.h>
#include <string.h>

enum { MOST_HEAD_WORDS = 5 };

/* The values of a row, up to the last one that is present. */
struct features {
    const float *values;
    const uint32_t *indices; /* NULL for a run */
    size_t count;            /* of values */
    size_t present;          /* those that are not NaN */
    size_t reach;            /* one past the index of the last of those */
};

static struct features features_at(const struct block_features *all, size_t row) {
    size_t first = row * all->width;
    struct features features = {.count = all->width};
    if (all->sparse) {
        const size_t *ends = all->ends.data;
        first = row ? ends[row - 1] : 0;
        features.count = ends[row] - first;
        features.indices = (const uint32_t *)all->indices.data + first;
    }
    features.values = (const float *)all->values.data + first;
    while (features.count && isnan(features.values[features.count - 1])) features.count--;
    uint32_t present = 0;
    for (size_t i = 0; i < features.count; i++) present += !isnan(features.values[i]);
    features.present = present;
    features.reach = features.count;
    if (all->sparse && features.count)
        features.reach = (size_t)features.indices[features.count - 1] + 1;
    return features;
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
static uint32_t *put_head(struct records *records, const struct table_rows *rows, size_t row,
                          uint32_t *head) {
    const float *labels = rows->labels;
    const float *weights = rows->weights;
    const int64_t *qids = rows->qids;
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

int records_encode(struct records *records, const struct table_rows *rows, bool hashed,
                   struct error *err) {
    /* No record takes more than two words for each value that it has in the block. */
    TRY(array_reserve(
        &records->words,
        rows->count * MOST_HEAD_WORDS * sizeof(uint32_t) + 2 * rows->features.values.size, err));
    TRY(array_resize(&records->starts, rows->count * sizeof(uint64_t), err));
    TRY(array_resize(&records->sizes, rows->count * sizeof(uint32_t), err));
    TRY(array_resize(&records->hashes, hashed ? rows->count * sizeof(uint64_t) : 0, err));
    records->values = 0;
    records->reach = 0;
    records->with_weight = 0;
    records->with_qid = 0;

    uint32_t *first = records->words.data;
    uint32_t *head = first;
    for (size_t row = 0; row < rows->count; row++) {
        struct features features = features_at(&rows->features, row);
        uint32_t *end = put_features(&features, head, put_head(records, rows, row, head));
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
