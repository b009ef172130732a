#include "source/rows/saved_block.h"

#include <assert.h>

#include "source/rows/packed.h"

static size_t value_size(const struct source_column *column) {
    assert(column->lists == LISTS_REFUSED);
    if (column_holds_text(column)) return sizeof(struct span);
    assert(column->type == COLUMN_FLOAT || column->type == COLUMN_INTEGER);
    return column->type == COLUMN_FLOAT ? sizeof(float) : sizeof(int64_t);
}

static int save_features(const struct block_features *features, struct array *bytes,
                         struct error *err) {
    TRY(packed_put_number(bytes, features->sparse, err));
    TRY(packed_put_number(bytes, features->width, err));
    TRY(packed_put_number(bytes, features->reach, err));
    TRY(packed_put(bytes, features->values.data, features->values.size, err));
    if (!features->sparse) return 0;
    TRY(packed_put(bytes, features->indices.data, features->indices.size, err));
    return packed_put(bytes, features->ends.data, features->ends.size, err);
}

int block_save(const struct source_block *block, const struct source_column *columns,
               struct array *bytes, struct error *err) {
    for (size_t i = 0; i < block->column_count; i++) {
        const void *values = block_values(block, i);
        if (!values) continue;
        if (columns[i].is_feature)
            TRY(packed_put_number(bytes, block->columns[i].feature_index, err));
        if (column_holds_text(&columns[i]))
            TRY(packed_put_texts(bytes, values, block->rows, err));
        else
            TRY(packed_put(bytes, values, block->rows * value_size(&columns[i]), err));
    }
    return save_features(&block->features, bytes, err);
}

/* For a number of features, or a place among them. */
static int take_feature_count(struct span *bytes, size_t *count, struct error *err) {
    uint64_t number;
    TRY(packed_take_number(bytes, &number, err));
    *count = number;
    return number <= INT32_MAX ? 0 : packed_nonsense(err);
}

static bool sparse_rows_are_sound(const struct block_features *features, size_t rows) {
    const size_t *ends = features->ends.data;
    const uint32_t *indices = features->indices.data;
    size_t count = features->indices.size / sizeof *indices;
    if (features->ends.size / sizeof *ends != rows) return false;
    if (features->values.size / sizeof(float) != count) return false;
    size_t first = 0;
    bool ascends = true;
    for (size_t row = 0; row < rows; row++) {
        size_t end = ends[row];
        if (end < first || end > count) return false;
        if (end > first && indices[end - 1] >= features->reach) return false;
        for (size_t i = first + 1; i < end; i++) ascends &= indices[i - 1] < indices[i];
        first = end;
    }
    return ascends && first == count;
}

static bool dense_rows_are_sound(const struct block_features *features, size_t rows) {
    size_t count = features->values.size / sizeof(float);
    return features->width && features->reach <= features->width && count % features->width == 0 &&
           count / features->width == rows;
}

static int load_features(struct block_features *features, size_t rows, struct span *bytes,
                         struct error *err) {
    uint64_t sparse;
    TRY(packed_take_number(bytes, &sparse, err));
    features->sparse = sparse != 0;
    TRY(take_feature_count(bytes, &features->width, err));
    TRY(take_feature_count(bytes, &features->reach, err));
    TRY(packed_take_copy(bytes, sizeof(float), &features->values, err));
    if (!sparse) return dense_rows_are_sound(features, rows) ? 0 : packed_nonsense(err);
    TRY(packed_take_copy(bytes, sizeof(uint32_t), &features->indices, err));
    TRY(packed_take_copy(bytes, sizeof(size_t), &features->ends, err));
    return sparse_rows_are_sound(features, rows) ? 0 : packed_nonsense(err);
}

int block_load(struct source_block *block, const struct source_column *columns, struct span *bytes,
               struct error *err) {
    for (size_t i = 0; i < block->column_count; i++) {
        struct block_column *column = &block->columns[i];
        if (!column->present) continue;
        if (columns[i].is_feature) TRY(take_feature_count(bytes, &column->feature_index, err));
        size_t size = value_size(&columns[i]);
        if (column_holds_text(&columns[i]))
            TRY(packed_take_texts(bytes, &column->values, err));
        else
            TRY(packed_take_copy(bytes, size, &column->values, err));
        if (column->values.size / size != block->rows) return packed_nonsense(err);
    }
    return load_features(&block->features, block->rows, bytes, err);
}
