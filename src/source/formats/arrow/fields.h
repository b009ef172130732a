/* fields: the selected fields of one Parquet or Arrow container, and the reading of its batches as
 * rows. The fields are set up by the thread that cuts. After that any thread may read them. */
#pragma once
#include "source/formats/arrow/containers.h"
#include "source/formats/arrow/nested.h"
#include "source/rows/selection.h"

/* What a field's values become. */
enum arrow_reading {
    READ_CELLS,  /* a cell, or a list of cells */
    READ_INT32S, /* CELL_INT32S */
    READ_JSON,   /* CELL_JSON */
};

/* A field that is read. It is the child with the same index in each batch. */
struct arrow_field {
    size_t number; /* in the container's schema, and so in the selection */
    enum arrow_reading reading;
    struct arrow_column column; /* not for READ_JSON */
    struct arrow_nested nested; /* only for READ_JSON */
    struct excerpt type_name;
};

/* All zeros has no fields. */
struct arrow_fields {
    struct selection selection;
    size_t schema_size;
    struct arrow_field *items;
    size_t count;
};

/* Selects fields of the open container, refuses those whose type cannot be read, and starts the
 * stream of their batches. Call arrow_fields_free even after a failure. */
int arrow_fields_start(struct arrow_fields *fields, const struct reader *reader,
                       const struct arrow_containers *containers, const struct ArrowSchema *schema,
                       struct ArrowArrayStream *stream, struct error *err);
void arrow_fields_free(struct arrow_fields *fields);

/* Takes the lengths of the features that are lists from the container's first batch. */
int arrow_fields_measure_lists(struct arrow_fields *fields, const struct source_request *request,
                               const struct ArrowArray *batch, struct error *err);

/* Adds the rows of a batch to an empty block. */
int arrow_fields_add_rows(const struct arrow_fields *fields, const struct reader *reader,
                          const struct ArrowArray *batch, struct source_block *block,
                          struct error *err);
