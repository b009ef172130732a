/* field_columns: serves the rows that field_rows.h describes, as columns of a batch. */
#pragma once
#include "kinds/encoder/encoder.h"
#include "kinds/kind.h"

/* Where the fields are in a row. */
struct field_layout {
    size_t ids, dense, lists; /* how many fields there are of each sort */
    size_t words;
    uint32_t pad_id;
};

/* description is the part of the info that field_rows_describe has made. */
struct field_layout field_layout_of(const json_t *description);

/* A side table's columns. All zeros is none. */
struct field_columns {
    const uint32_t *rows;
    struct field_layout layout;
    size_t ids_column, dense_column;
    struct {
        size_t ids_column, length_column;
        size_t max_length;
    } lists[ENCODER_LIST_LIMIT];
};

struct field_column_names {
    const char *group; /* in the info and in the index */
    const char *ids, *dense;
};

/* Adds the columns of a side table that has a row for each of count ids, and one for padding. */
int field_columns_add(struct field_columns *columns, struct kind_plan *plan,
                      struct field_column_names names, uint64_t count, struct error *err);

/* ids has each row's id. */
void field_columns_fill(const struct field_columns *columns, const struct row_block *rows,
                        const uint32_t *ids);
