/* sparse: rows of a label and indexed values, as LIBSVM and RecordIO have them.
 * A kind that wants features gets them as they are. With the key 'columns', any kind can read such
 * rows as a table: the label, then the values at index 0, 1 and so on. */
#pragma once
#include "source/formats/reader.h"
#include "source/rows/selection.h"

struct sparse_entry {
    uint32_t index; /* from 0 */
    uint32_t given; /* as the file has it, for messages */
    struct cell value;
};

struct sparse_row {
    struct cell roles[ROLE_COUNT]; /* CELL_MISSING where the row has none */
    size_t width;                  /* that it declares, or 0 */
    int64_t index_base;            /* that the file counts from */
    struct array entries;          /* struct sparse_entry, in any order */
};

/* A reader_format's start and finish. */
int sparse_start(struct reader *reader, const char *format, struct error *err);
void sparse_finish(struct reader *reader);

void sparse_start_block(const struct reader *reader, struct source_block *block);

/* Checks an index as the file has it, and puts it in the entry. */
int sparse_index(const struct reader *reader, const struct sparse_row *row, uint64_t given,
                 struct sparse_entry *entry, struct error *err);

/* -EINVAL says why the row is bad. */
int sparse_add_row(const struct reader *reader, struct sparse_row *row, struct source_block *block,
                   struct error *err);
