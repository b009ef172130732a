/* add_row: adds one record of a file to a block, by the file's selection.
 * -EINVAL means that the record is bad, and leaves the block with the rows that it had. These
 * functions may run on several threads at once, each with its own block. */
#pragma once
#include "source/rows/rounding.h"
#include "source/rows/selection.h"

/* Takes a record as an array of cells, by field. Only the selected ones need to be set. If a column
 * has LISTS_AS_ROWS, one record may give any number of rows. */
int add_row(const struct selection *selection, const struct source_request *request,
            const struct cell *cells, struct source_block *block, struct error *err);

/* The rest is for formats without lists. It is inline so that the compiler can inline the format's
 * function for a cell as well, which saves storing the cells. */

/* Gets one field of a row. The cell need only last until the next call. */
typedef struct cell row_cell_fn(void *row, size_t field);

/* Stores the columns of the row that is being added, for which the block must have capacity. */
static inline int add_row_columns(const struct selection *selection,
                                  const struct source_request *request, row_cell_fn *cell_at,
                                  void *row, struct source_block *block, struct error *err) {
    /* With these as locals, a store to the block does not make the compiler load them again. */
    const size_t *fields = selection->column_fields;
    const struct source_column *columns = request->columns;
    size_t count = block->column_count;
    for (size_t i = 0; i < count; i++) {
        if (fields[i] != COLUMN_ABSENT)
            TRY(block_put_inline(block, i, &columns[i], cell_at(row, fields[i]), err));
        else if (selection_partition(selection, i))
            TRY(block_put(block, i, &columns[i], selection_partition(selection, i), err));
    }
    return 0;
}

/* Fails with the reason why a cell cannot be feature number index. */
int add_row_explain_feature(const struct selection *selection, size_t index,
                            const struct cell *cell, struct error *err);

/* Notes in the block if a cell is a whole number that feature number index does not hold. */
void add_row_check_rounding(const struct selection *selection, size_t index,
                            const struct cell *cell, struct source_block *block);

/* add_row for a selection without partitions or placeholders, a block without markers of
 * missing values, and a request that keeps no lines. */
static inline int add_row_inline(const struct selection *selection,
                                 const struct source_request *request, row_cell_fn *cell_at,
                                 void *row, struct source_block *block, struct error *err) {
    if (block->rows == block->capacity_rows) TRY(block_grow(block, err));
    TRY(add_row_columns(selection, request, cell_at, row, block, err));
    const size_t *fields = selection->feature_fields;
    size_t count = selection->feature_count;
    if (count) {
        struct array *all_values = &block->features.values;
        size_t row_bytes = count * sizeof(float);
        TRY(array_reserve(all_values, all_values->size + row_bytes, err));
        float *values = (float *)((char *)all_values->data + all_values->size);
        for (size_t i = 0; i < count; i++) {
            size_t field = fields[i];
            bool is_number = cell_feature_inline(cell_at(row, field), &values[i]);
            if (is_number && !rounding_is_possible(block, values[i])) continue;
            struct cell cell = cell_at(row, field);
            if (!is_number) return add_row_explain_feature(selection, i, &cell, err);
            add_row_check_rounding(selection, i, &cell, block);
        }
        all_values->size += row_bytes;
    }
    block->rows++;
    return 0;
}
