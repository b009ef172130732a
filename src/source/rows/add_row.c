#include "source/rows/add_row.h"

#include <assert.h>
#include <math.h>

#include "source/rows/bad_value.h"

struct place {
    char text[192];
};

static struct place place_of_feature(const struct selection *selection, size_t index) {
    size_t field = selection->feature_fields[index];
    struct place place = {"a partition, in the name of its folder,"};
    if (field == COLUMN_ABSENT) return place;
    snprintf(place.text, sizeof place.text, "column %zu", field + 1);
    if (selection->names)
        text_append(place.text, sizeof place.text, " ('%s')",
                    excerpt(names_at(selection->names, field)).text);
    return place;
}

int add_row_explain_feature(const struct selection *selection, size_t index,
                            const struct cell *cell, struct error *err) {
    /* This is never skipped as a bad row, since it may be all the rows with a list that would go.
     */
    if (cell->type == CELL_LIST)
        return error_set(err, -EBADMSG,
                         "%s has a list, but no list in the dataset's first rows gives their "
                         "length; put such a row first, or leave the column out of 'features'",
                         place_of_feature(selection, index).text);
    return bad_value_in_feature(cell, place_of_feature(selection, index).text, err);
}

void add_row_check_rounding(const struct selection *selection, size_t index,
                            const struct cell *cell, struct source_block *block) {
    if (rounding_changes(cell)) rounding_note(block, cell, place_of_feature(selection, index).text);
}

/* The cell of a column or, counting on after those, of a feature. NULL if the file lacks it. */
static inline const struct cell *wanted_cell(const struct selection *selection,
                                             const struct cell *cells, size_t wanted) {
    size_t field = selection->column_fields[wanted];
    return field != COLUMN_ABSENT ? &cells[field] : selection_partition(selection, wanted);
}

/* A missing list makes all of its features missing. */
static int put_list_feature(const struct selection *selection, size_t index,
                            const struct cell *cell, const struct source_block *block,
                            float *values, struct error *err) {
    size_t length = selection->list_lengths[index];
    if (cell->type == CELL_MISSING) {
        for (size_t i = 0; i < length; i++) values[i] = NAN;
        return 0;
    }
    if (cell->type != CELL_LIST || cell->list.count != length)
        return error_set(err, -EINVAL,
                         "%s is not a list of %zu values, as it first was; give its lists one "
                         "length, or leave it out by listing the others in 'features'",
                         place_of_feature(selection, index).text, length);
    for (size_t i = 0; i < length; i++)
        if (!block_feature_inline(block, &cell->list.items[i], &values[i]))
            return add_row_explain_feature(selection, index, &cell->list.items[i], err);
    return 0;
}

static int put_features(const struct selection *selection, const struct cell *cells,
                        struct source_block *block, struct error *err) {
    struct array *all_values = &block->features.values;
    size_t row_bytes = selection->width * sizeof(float);
    TRY(array_reserve(all_values, all_values->size + row_bytes, err));
    float *values = (float *)((char *)all_values->data + all_values->size);
    for (size_t i = 0; i < selection->feature_count; i++) {
        const struct cell *cell = wanted_cell(selection, cells, block->column_count + i);
        assert(cell); /* no feature is optional */
        block->last_field = selection->feature_fields[i];
        size_t list_length = selection->list_lengths ? selection->list_lengths[i] : 0;
        if (list_length)
            TRY(put_list_feature(selection, i, cell, block, values, err));
        else if (selection_is_placeholder(selection, i))
            *values = 0;
        else if (!block_feature_inline(block, cell, values))
            return add_row_explain_feature(selection, i, cell, err);
        else if (rounding_is_possible(block, *values))
            add_row_check_rounding(selection, i, cell, block);
        values += MAX(list_length, 1);
    }
    all_values->size += row_bytes;
    return 0;
}

static bool makes_rows(const struct source_column *column, const struct cell *cell) {
    return column->lists == LISTS_AS_ROWS && cell && cell->type == CELL_LIST;
}

/* A record gives one row for each item of its lists, or one if it has no lists. */
static int count_rows(const struct selection *selection, const struct source_request *request,
                      const struct cell *cells, size_t *rows, struct error *err) {
    const struct source_column *first = NULL;
    bool has_leader = false;
    *rows = 1;
    for (size_t i = 0; i < request->column_count; i++) {
        const struct source_column *column = &request->columns[i];
        const struct cell *cell = wanted_cell(selection, cells, i);
        if (!makes_rows(column, cell)) continue;
        if (first && cell->list.count != *rows)
            return error_set(err, -EINVAL,
                             "the %s is a list of %zu, and the %s a list of %zu; give both one "
                             "length",
                             first->key, *rows, column->key, cell->list.count);
        first = column;
        *rows = cell->list.count;
        has_leader |= !column->only_in_step;
    }
    if (!first || has_leader) return 0;
    return error_set(
        err, -EINVAL,
        "the column '%s' has a list where the record is one row; give it one value, or "
        "take it out of '%s'",
        excerpt(span_of(first->name)).text, first->key);
}

static int put_row(const struct selection *selection, const struct source_request *request,
                   const struct cell *cells, size_t item, struct source_block *block,
                   struct error *err) {
    if (block->rows == block->capacity_rows) TRY(block_grow(block, err));
    for (size_t i = 0; i < request->column_count; i++) {
        const struct source_column *column = &request->columns[i];
        const struct cell *cell = wanted_cell(selection, cells, i);
        block->last_field = selection->column_fields[i];
        if (makes_rows(column, cell)) cell = &cell->list.items[item];
        if (cell) TRY(block_put_inline(block, i, column, *cell, err));
    }
    if (selection->feature_count) TRY(put_features(selection, cells, block, err));
    if (request->keeps_lines) TRY(block_keep_line(block, err));
    block->rows++;
    return 0;
}

int add_row(const struct selection *selection, const struct source_request *request,
            const struct cell *cells, struct source_block *block, struct error *err) {
    size_t rows;
    block->last_field = COLUMN_ABSENT;
    TRY(count_rows(selection, request, cells, &rows, err));
    size_t rows_before = block->rows;
    size_t features_before = block->features.values.size;
    for (size_t item = 0; item < rows; item++) {
        int rc = put_row(selection, request, cells, item, block, err);
        if (rc == 0) continue;
        block->rows = rows_before;
        block->features.values.size = features_before;
        return rc;
    }
    return 0;
}
