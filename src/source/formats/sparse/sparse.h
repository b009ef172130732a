/* sparse: adds rows of a label and indexed values to a block. LIBSVM and RecordIO both parse their
 * records into a struct sparse_row, and leave the rest to this module.
 *
 * Normally the values become the block's sparse features. If the setting 'columns' is given, a row
 * is read like a row of a table instead: field 0 is the label, and field i + 1 is the value at
 * index i. The functions that take a const reader may run on several threads at once. */
#pragma once
#include "source/formats/reader.h"
#include "source/rows/selection.h"

struct sparse_entry {
    uint32_t index;      /* from 0 */
    uint32_t file_index; /* as the file has it, for messages */
    struct cell value;
};

/* One record. The format owns it, and reuses it for all the records of a chunk. */
struct sparse_row {
    struct cell roles[ROLE_COUNT]; /* by enum column_role; CELL_MISSING where the row has none */
    size_t width;                  /* the number of features that the record declares, or 0 */
    int64_t index_base;            /* the index that the file gives to the first feature */
    struct array entries;          /* struct sparse_entry, in any order */
};

/* The start and finish of a reader_format. */
int sparse_start(struct reader *reader, struct error *err);
void sparse_finish(struct reader *reader);

/* Tells an empty block which columns its rows will have. */
void sparse_start_block(const struct reader *reader, struct source_block *block);

/* Gives an entry its index, from the index that the file has. The row's width and index_base must
 * be set. -EINVAL means that the index is out of range, and so the row is bad. */
int sparse_set_index(const struct reader *reader, const struct sparse_row *row, uint64_t file_index,
                     struct sparse_entry *entry, struct error *err);

/* Adds the row to the block, and may change the row's entries. -EINVAL means that the row is bad.
 */
int sparse_add_row(const struct reader *reader, struct sparse_row *row, struct source_block *block,
                   struct error *err);
