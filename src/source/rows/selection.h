/* selection: says which fields of one file's rows hold the requested columns and the features.
 * Fields are numbered from 0, in the file's order.
 *
 * A format builds a selection in two steps while it starts a file: selection_match finds what has a
 * name, and selection_complete finds the rest. After that the selection does not change, and any
 * thread may use it to add rows to a block. */
#pragma once
#include "source/request.h"
#include "source/rows/names.h"

/* All zeros is an empty selection. */
struct selection {
    json_t *names;         /* the name of each field; NULL if the file has no names */
    size_t *column_fields; /* the field of each of the request's columns, or COLUMN_ABSENT */
    /* The field of each feature. This array directly follows column_fields, in one allocation. */
    size_t *feature_fields;
    size_t feature_count;
};

/* Whether the request finds any column or feature by name. */
bool selection_needs_names(const struct source_request *request);

/* Finds the named columns and the listed features among a file's names, and keeps a reference to
 * names. The errors and *found are those of names_match. It may be called again with other names.
 */
int selection_match(struct selection *selection, const struct source_request *request,
                    json_t *names, size_t *found, struct error *err);

/* selection_match with the names that the setting 'columns' lists. */
int selection_match_listed(struct selection *selection, const struct source_request *request,
                           struct error *err);

/* Finds the columns that go by position and, unless the features are listed, makes a feature of
 * every field that is left. Call it after a match, or without one if the file has no names.
 * Files must come in order, since the first that has names sets the order of the features for all.
 * frame_index_names lists fields that are a data frame's index rather than data, and may be NULL.
 */
int selection_complete(struct selection *selection, const struct source_request *request,
                       const char *path, size_t field_count, const json_t *frame_index_names,
                       struct error *err);

/* Appends text such as ", label in column 1, 12 features" to the string in out. */
void selection_describe(const struct selection *selection, const struct source_request *request,
                        char *out, size_t capacity);

void selection_free(struct selection *selection);

/* Tells an empty block which columns its rows will have, and how many features. */
void selection_start_block(const struct selection *selection, const struct source_request *request,
                           struct source_block *block);

/* A format's way to get one field of a row. The cell need only last until the next call. */
typedef struct cell selection_cell_fn(void *row, size_t field);

/* Fails with the reason why the cell in this field cannot be a feature. */
int selection_explain_feature(const struct selection *selection, size_t field,
                              const struct cell *cell, struct error *err);

/* The rest runs for every row. It is inline so that the compiler can inline cell_at as well. */

/* Stores the columns of the row that is being added, for which the block must have capacity. */
static inline int selection_put_columns(const struct selection *selection,
                                        const struct source_request *request,
                                        selection_cell_fn *cell_at, void *row,
                                        struct source_block *block, struct error *err) {
    for (size_t i = 0; i < block->column_count; i++) {
        size_t field = selection->column_fields[i];
        if (field == COLUMN_ABSENT) continue;
        TRY(block_put_inline(block, i, &request->columns[i], cell_at(row, field), err));
    }
    return 0;
}

/* Adds a row with dense features to the block. -EINVAL means that the row is bad, and leaves the
 * block with the rows that it had. */
static inline int selection_add_row(const struct selection *selection,
                                    const struct source_request *request,
                                    selection_cell_fn *cell_at, void *row,
                                    struct source_block *block, struct error *err) {
    if (block->rows == block->capacity_rows) TRY(block_grow(block, err));
    TRY(selection_put_columns(selection, request, cell_at, row, block, err));
    if (selection->feature_count) {
        struct array *all_values = &block->features.values;
        size_t row_bytes = selection->feature_count * sizeof(float);
        TRY(array_reserve(all_values, all_values->size + row_bytes, err));
        float *values = (float *)((char *)all_values->data + all_values->size);
        for (size_t i = 0; i < selection->feature_count; i++) {
            size_t field = selection->feature_fields[i];
            if (cell_feature_inline(cell_at(row, field), &values[i])) continue;
            struct cell bad = cell_at(row, field);
            return selection_explain_feature(selection, field, &bad, err);
        }
        all_values->size += row_bytes;
    }
    block->rows++;
    return 0;
}
