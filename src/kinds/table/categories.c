#include "kinds/table/categories.h"

#include <assert.h>
#include <stdlib.h>

#include "kinds/common/indexing.h"
#include "kinds/common/lookup.h"
#include "source/rows/packed.h"

enum { CATEGORY_LIMIT = 1 << 24 }; /* in one field; float32 holds every number below it */

/* Numbers the empty value first, so that the numbers are the encoder's ids. */
static int start_numbering(struct numbering *numbering, struct error *err) {
    uint32_t number;
    TRY(strtab_intern_one(&numbering->ids, span_of(""), &number, err));
    assert(number == FIELD_UNKNOWN_ID);
    return 0;
}

int categories_init(struct categories *categories, const json_t *names, struct error *err) {
    *categories = (struct categories){0};
    struct encoder_settings settings = {.categorical = names, .dense_transform = OPTION_UNSET};
    const char *culprit;
    TRY(encoder_from_settings(&categories->encoder, &settings, &culprit, err));
    TRY(row_format_init(&categories->format, &categories->encoder, (struct row_extras){0}, err));

    size_t count = categories->encoder.count;
    assert(categories->format.column_count == count);
    categories->numberings = array_zeroed(count, sizeof *categories->numberings);
    categories->feature_indices = array_zeroed(count, sizeof *categories->feature_indices);
    if (!categories->numberings || !categories->feature_indices) return error_memory(err);
    for (size_t f = 0; f < count; f++) {
        categories->format.columns[f].is_feature = true;
        TRY(start_numbering(&categories->numberings[f], err));
    }
    return 0;
}

static void free_numberings(struct categories *categories) {
    for (size_t f = 0; categories->numberings && f < categories->encoder.count; f++)
        numbering_free(&categories->numberings[f]);
    free(categories->numberings);
    categories->numberings = NULL;
}

void categories_free(struct categories *categories) {
    free_numberings(categories);
    free(categories->feature_indices);
    for (size_t i = 0; i < THREAD_LIMIT; i++) row_buffer_free(&categories->ids[i]);
    array_free(&categories->numbers);
    array_free(&categories->values);
    row_format_free(&categories->format);
    encoder_free(&categories->encoder);
}

int categories_prepare(struct categories *categories, size_t worker,
                       const struct source_block *block, struct error *err) {
    bool is_fitting = categories->numberings != NULL;
    TRY(rows_encode(&categories->format, block, is_fitting, &categories->ids[worker], err));
    for (size_t f = 0; is_fitting && f < categories->encoder.count; f++) {
        const struct span *texts = block_values(block, f);
        TRY(numbering_prepare(&categories->numberings[f], worker, texts, block->rows, err));
    }
    return 0;
}

/* Adds the new values of field f in a block of training rows, and sets its id in each row. */
static int fit_field(struct categories *categories, size_t f, size_t worker,
                     const struct source_block *block, struct error *err) {
    struct numbering *numbering = &categories->numberings[f];
    categories->numbers.size = 0;
    TRY(numbering_commit(numbering, worker, &categories->numbers, err));
    if (numbering->ids.count - 1 > CATEGORY_LIMIT)
        return error_set(err, -E2BIG,
                         "%s: the categorical column '%s' has more than 2^24 values, which is all "
                         "that float32 can number; leave it out of the features, or use kind: "
                         "clicks",
                         block->path, field_name(&categories->encoder.fields[f]));
    const uint32_t *numbers = categories->numbers.data;
    uint32_t *ids = categories->ids[worker].words.data;
    size_t stride = categories->format.row_words;
    for (size_t row = 0; row < block->rows; row++) ids[row * stride + f] = numbers[row];
    return 0;
}

static int compare_indices(const void *left, const void *right) {
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Where a row has the feature with this index, or NULL if it is a sparse row without it. */
static float *find_value(const struct block_features *features, size_t row, uint32_t index) {
    float *values = features->values.data;
    if (!features->sparse) return &values[row * features->width + index];
    const size_t *ends = features->ends.data;
    const uint32_t *indices = features->indices.data;
    size_t first = row ? ends[row - 1] : 0;
    const uint32_t *found =
        bsearch(&index, indices + first, ends[row] - first, sizeof index, compare_indices);
    return found ? &values[found - indices] : NULL;
}

int categories_check_block(const struct categories *categories, const struct source_block *block,
                           struct error *err) {
    const struct block_features *features = &block->features;
    for (size_t f = 0; f < categories->encoder.count; f++) {
        const struct span *texts = block_values(block, f);
        size_t place = block->columns[f].feature_index;
        if (!texts || place >= MAX(features->width, features->reach)) return packed_nonsense(err);
        for (size_t row = 0; features->sparse && row < block->rows; row++)
            if (texts[row].size && !find_value(features, row, (uint32_t)place))
                return packed_nonsense(err);
    }
    return 0;
}

int categories_commit(struct categories *categories, size_t worker,
                      const struct source_block *block, struct block_features *features,
                      struct error *err) {
    size_t count = categories->encoder.count;
    for (size_t f = 0; f < count; f++) {
        categories->feature_indices[f] = (uint32_t)block->columns[f].feature_index;
        if (categories->numberings) TRY(fit_field(categories, f, worker, block, err));
    }

    const struct array *values = &block->features.values;
    categories->values.size = 0;
    TRY(array_append(&categories->values, values->data, values->size, err));
    *features = block->features;
    features->values = categories->values;

    const uint32_t *ids = categories->ids[worker].words.data;
    size_t stride = categories->format.row_words;
    for (size_t row = 0; row < block->rows; row++) {
        for (size_t f = 0; f < count; f++) {
            uint32_t id = ids[row * stride + f];
            float *value = find_value(features, row, categories->feature_indices[f]);
            assert(value || id == FIELD_UNKNOWN_ID);
            if (value) *value = id == FIELD_UNKNOWN_ID ? NAN : (float)(id - 1);
        }
    }
    return 0;
}

int categories_finish_fit(struct categories *categories, struct error *err) {
    assert(categories->numberings);
    for (size_t f = 0; f < categories->encoder.count; f++) {
        struct field *field = &categories->encoder.fields[f];
        struct numbering *numbering = &categories->numberings[f];
        numbering_finish(numbering);
        for (size_t id = FIELD_UNKNOWN_ID + 1; id < numbering->ids.count; id++) {
            uint32_t entry;
            TRY(strtab_intern_one(&field->dictionary, strtab_get(&numbering->ids, id), &entry,
                                  err));
        }
        field->size = (uint32_t)numbering->ids.count;
        numbering_free(numbering);
    }
    free_numberings(categories);
    return 0;
}

/* A list of {name, feature, size}. NULL if out of memory. */
static json_t *describe_fields(const struct categories *categories) {
    json_t *list = json_array();
    for (size_t f = 0; f < categories->encoder.count; f++) {
        const struct field *field = &categories->encoder.fields[f];
        json_t *entry = json_pack("{sOsIsI}", "name", field->name, "feature",
                                  (json_int_t)categories->feature_indices[f], "size",
                                  (json_int_t)field->dictionary.count);
        if (json_array_append_new(list, entry) < 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

int categories_write(const struct categories *categories, const struct index_job *job,
                     struct error *err) {
    size_t count = categories->encoder.count;
    if (!count) return 0;
    TRY(store_writer_add(job->writer, "table", "categorical", STORE_CANONICAL,
                         categories->feature_indices, count * sizeof(uint32_t), err));
    for (size_t f = 0; f < count; f++) {
        const struct field *field = &categories->encoder.fields[f];
        struct lookup_entries entries = {.strings = &field->dictionary,
                                         .count = field->dictionary.count};
        TRY(lookup_write(job, field_name(field), entries, err));
        if (!field->dictionary.count)
            report_note(job->report, LOG_WARNING,
                        "the categorical column '%s' has no value in any training row, so it is "
                        "always missing; check its name in 'categorical'",
                        field_name(field));
    }
    return kind_add_info(job, json_pack("{so}", "categorical", describe_fields(categories)), err);
}
