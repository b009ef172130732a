/* row: adds a record of delimited text to a block, once it has been split into fields. Each parse
 * has a struct csv_row of its own, and uses it for all the records of its chunk. */
#pragma once
#include "source/formats/csv/layout.h"
#include "source/rows/add_row.h"

struct csv_row {
    const struct source_request *request;
    const struct csv_layout *layout;
    struct csv_record record; /* the caller splits into this */
    bool chunk_is_ascii;
    /* The fields can go to the block as they are. Otherwise some need their decimal marks checked,
     * or may be marked as missing, or are lists, or come from partitions. */
    bool is_plain;
    struct array number_fields; /* size_t: the fields whose decimal marks matter */
    struct array cells;         /* struct cell, for each field */
    struct array list_items;    /* struct cell */
};

/* Call csv_row_free even after a failure. */
int csv_row_init(struct csv_row *row, const struct reader *reader, const struct chunk *chunk,
                 struct error *err);
void csv_row_free(struct csv_row *row);

/* The parts of csv_row_add. */
int csv_row_add_slowly(struct csv_row *row, struct source_block *block, struct error *err);

/* What csv_cell_at needs of a row. It is small, so that it can stay in registers. */
struct csv_cells {
    const struct csv_dialect *dialect;
    struct csv_field *fields;
    bool are_ascii, decimal_comma;
};

static inline struct csv_cells csv_row_cells(const struct csv_row *row) {
    const struct csv_dialect *dialect = &row->layout->dialect;
    return (struct csv_cells){dialect, row->record.fields, row->chunk_is_ascii,
                              dialect->decimal_comma};
}

static inline struct cell csv_cell_at(void *context, size_t field) {
    const struct csv_cells *cells = context;
    return (struct cell){.type = CELL_TEXT,
                         .known_ascii = cells->are_ascii,
                         .decimal_comma = cells->decimal_comma,
                         .in_chunk = true,
                         .text = csv_unescape(cells->dialect, &cells->fields[field])};
}

/* The record must fit the layout. -EINVAL means that it is a bad row. */
static inline int csv_row_add(struct csv_row *row, struct source_block *block, struct error *err) {
    if (!row->is_plain) return csv_row_add_slowly(row, block, err);
    struct csv_cells cells = csv_row_cells(row);
    return add_row_inline(&row->layout->selection, row->request, csv_cell_at, &cells, block, err);
}
