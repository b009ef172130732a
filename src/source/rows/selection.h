/* selection: where in one file's rows the wanted columns and the features are. */
#pragma once
#include "source/request.h"
#include "source/rows/names.h"

/* All zeros is an empty selection. Once settled it is immutable. */
struct selection {
    json_t *names;    /* of the file's columns; NULL if it has none */
    size_t *places;   /* of each of the request's columns, or COLUMN_ABSENT */
    size_t *features; /* the place of each feature */
    size_t feature_count;
};

/* Whether the request finds any column by name. */
bool selection_needs_names(const struct source_request *request);

/* Tries a row of names, and counts the wanted ones that it has. It may be called again. */
int selection_match(struct selection *selection, const struct source_request *request,
                    json_t *names, size_t *found, struct error *err);

/* After a match, or without one for a file of count nameless columns: places the columns that go by
 * position, and the features that are "the rest". Files must come here in order, since the first
 * with names sets the order for all. index_names, which may be NULL, lists a data frame's index. */
int selection_settle(struct selection *selection, const struct source_request *request,
                     const char *path, size_t count, const json_t *index_names, struct error *err);

/* The same for the names in the key 'columns', for a format that has none of its own. */
int selection_from_key(struct selection *selection, const struct source_request *request,
                       struct error *err);

void selection_describe(const struct selection *selection, const struct source_request *request,
                        char *out, size_t capacity);
void selection_free(struct selection *selection);

/* Readies a block for rows of this selection. */
void selection_start_block(const struct selection *selection, const struct source_request *request,
                           struct source_block *block);

/* Gives the cell at a place of the row in hand. It need only last until the next call. */
typedef struct cell selection_cell_fn(void *row, size_t place);

int selection_explain_feature(const struct selection *selection, size_t place,
                              const struct cell *cell, struct error *err);

/* Stores the columns of the row that is being added. These are inline so that cell_at is too. */
static inline int selection_put_columns(const struct selection *selection,
                                        const struct source_request *request,
                                        selection_cell_fn *cell_at, void *row,
                                        struct source_block *block, struct error *err) {
    for (size_t i = 0; i < block->column_count; i++) {
        if (selection->places[i] == COLUMN_ABSENT) continue;
        TRY(block_put_inline(block, i, &request->columns[i], cell_at(row, selection->places[i]),
                             err));
    }
    return 0;
}

/* Adds a dense row to the block. -EINVAL says why it is bad. */
static inline int selection_add_row(const struct selection *selection,
                                    const struct source_request *request,
                                    selection_cell_fn *cell_at, void *row,
                                    struct source_block *block, struct error *err) {
    if (block->rows == block->capacity) TRY(block_grow(block, err));
    TRY(selection_put_columns(selection, request, cell_at, row, block, err));
    if (selection->feature_count) {
        struct array *all = &block->features.values;
        size_t size = selection->feature_count * sizeof(float);
        TRY(array_reserve(all, all->size + size, err));
        float *values = (float *)((char *)all->data + all->size);
        for (size_t i = 0; i < selection->feature_count; i++) {
            if (cell_feature_inline(cell_at(row, selection->features[i]), &values[i])) continue;
            struct cell bad = cell_at(row, selection->features[i]);
            return selection_explain_feature(selection, selection->features[i], &bad, err);
        }
        all->size += size;
    }
    block->rows++;
    return 0;
}
