/* fields: the selected fields of one Parquet or Arrow part, and the reading of its batches as rows.
 * The fields are set up by the thread that cuts. After that any thread may read them. */
#pragma once
#include "source/formats/arrow/columns.h"
#include "source/formats/arrow/parts.h"
#include "source/rows/selection.h"

/* A field that is read. It is the child with the same index in each batch. */
struct arrow_field {
    size_t number; /* in the part's schema, and so in the selection */
    struct arrow_column column;
    struct excerpt type_name;
};

/* All zeros has no fields. */
struct arrow_fields {
    struct selection selection;
    size_t schema_size;
    struct arrow_field *items;
    size_t count;
};

/* Selects fields of the open part, refuses those whose type cannot be read, and starts the stream
 * of their batches. Call arrow_fields_free even after a failure. */
int arrow_fields_start(struct arrow_fields *fields, const struct reader *reader,
                       const struct arrow_parts *parts, const struct ArrowSchema *schema,
                       struct ArrowArrayStream *stream, struct error *err);
void arrow_fields_free(struct arrow_fields *fields);

/* Takes the lengths of the features that are lists from the part's first batch. */
int arrow_fields_measure_lists(struct arrow_fields *fields, const struct source_request *request,
                               const struct ArrowArray *batch, struct error *err);

/* Adds the rows of a batch to an empty block. */
int arrow_fields_add_rows(const struct arrow_fields *fields, const struct reader *reader,
                          const struct ArrowArray *batch, struct source_block *block,
                          struct error *err);
