/* block: describes the columns that a caller asks for, and holds a run of rows in typed arrays.
 * A format fills a block from one chunk of a file, and the caller's sink then reads it. Each worker
 * thread owns one block, and reuses it for every chunk. */
#pragma once
#include "base/array.h"
#include "source/rows/cell.h"

/* Beside each type: what a block's array holds for it. */
enum column_type {
    COLUMN_TEXT,    /* struct span, valid UTF-8 */
    COLUMN_ID,      /* struct span, valid UTF-8 and not empty */
    COLUMN_NUMBER,  /* double, finite */
    COLUMN_MEASURE, /* double, within the range of float; NaN where it is missing */
    COLUMN_FLOAT,   /* float, finite; NaN where a sparse row lacks the column's role */
    COLUMN_INTEGER, /* int64_t; COLUMN_NO_INTEGER where a sparse row lacks the column's role */
    COLUMN_TIME,    /* struct timestamp */
    COLUMN_CODE,    /* uint32_t, from the column's encode function */
};

#define COLUMN_NO_INTEGER INT64_MIN

/* The values that a sparse row, as in LIBSVM and RecordIO, can have beside its features. */
enum column_role { ROLE_NONE, ROLE_LABEL, ROLE_WEIGHT, ROLE_QID, ROLE_COUNT };

/* A column that the caller wants. It is found by name, or else by usual_names, or else by position
 * or role. */
struct source_column {
    const char *key;                /* the config key that names the column, for messages */
    const char *name;               /* the value of that config key, or NULL if it is not given */
    const char *const *usual_names; /* tried when name is NULL; NULL-terminated, or NULL */
    enum column_type type;
    const char *time_format; /* for COLUMN_TIME: as for timestamp_parse, or NULL */
    bool optional;           /* files may lack the column, but then all of them must */
    bool listed;             /* the config key lists several columns, so messages use name */
    const char *remedy;      /* further advice for when the column is missing, or NULL */

    /* For a column without any name: */
    size_t position;       /* from 1, not counting a data frame's index; 0 for none */
    enum column_role role; /* where a sparse row has the value */

    /* For COLUMN_CODE. It runs on several threads at once, and -EINVAL marks the row as bad. */
    int (*encode)(const struct source_column *column, const struct cell *cell, uint32_t *code,
                  struct error *err);
    const void *context; /* for encode */
};

static inline bool column_is_named(const struct source_column *column) {
    return column->name || column->usual_names;
}

struct block_column {
    struct array values; /* one for each row; the array's size is not kept up to date */
    bool present;        /* false if the file lacks this column */
};

/* The features of all the rows. A dense row has width values, with NaN for those that are missing.
 * A sparse row has only the values that are present, each with its index. */
struct block_features {
    bool sparse;
    size_t width;         /* the number of features that the rows have or declare; 0 if unknown */
    size_t reach;         /* sparse: the highest index plus 1, counting missing values too */
    struct array values;  /* float */
    struct array indices; /* sparse: uint32_t for each value, ascending within a row */
    struct array ends;    /* sparse: size_t for each row, the number of values up to its end */
};

/* How many skipped rows, and how many warnings about rows, the user is shown. */
enum { BAD_ROWS_SHOWN = 5 };

struct row_problem {
    size_t line; /* from 0 at the start of the block */
    struct error cause;
};

struct source_block {
    const char *path;             /* of the file that the rows are from */
    size_t rows;                  /* not counting bad ones */
    struct block_column *columns; /* in the order of the request */
    size_t column_count;
    struct block_features features; /* empty unless the request asks for features */
    size_t capacity_rows;           /* how many values each column has memory for */

    /* Copies of the texts that are not in the chunk. Pages never move, so spans into them last. */
    struct array text_pages; /* char * */
    size_t last_page_used_bytes;

    size_t lines;    /* parsed so far, including blank and bad ones; records, in a binary format */
    size_t bad_rows; /* skipped */
    /* A size_t for each bad row: the number of good rows before it in this block. From these a
     * caller can number the rows as the file does. */
    struct array gaps;
    struct row_problem first_bad_rows[BAD_ROWS_SHOWN];
    bool has_warning;
    struct row_problem warning; /* about the first row that was read, but perhaps not as meant */
};

/* A column's array, of the type that enum column_type gives, or NULL if the file lacks the column.
 * Texts last as long as the block's rows. */
static inline void *block_values(const struct source_block *block, size_t column) {
    return block->columns[column].present ? block->columns[column].values.data : NULL;
}

int block_init(struct source_block *block, size_t column_count, struct error *err);

/* Empties the block, and keeps most of its memory for the next rows. */
void block_clear(struct source_block *block);
void block_free(struct source_block *block);

/* Enlarges the columns. Call it before adding a row when rows has reached capacity_rows. */
int block_grow(struct source_block *block, struct error *err);

/* Converts a cell to the column's type, and stores it in column number index of the row that is
 * being added, which is row number block->rows. -EINVAL means that the row is bad. */
int block_put(struct source_block *block, size_t index, const struct source_column *column,
              const struct cell *cell, struct error *err);

/* block_put for inner loops, with a shortcut for text that needs neither a check nor a copy. */
static inline int block_put_inline(struct source_block *block, size_t index,
                                   const struct source_column *column, struct cell cell,
                                   struct error *err) {
    if (cell.in_chunk && cell.known_ascii &&
        (column->type == COLUMN_TEXT || (column->type == COLUMN_ID && cell.text.size))) {
        struct span *text = (struct span *)block->columns[index].values.data + block->rows;
        text->data = cell.text.data;
        text->size = cell.text.size;
        return 0;
    }
    /* Taking the address of a copy lets the compiler keep the original in registers. */
    struct cell copy = cell;
    return block_put(block, index, column, &copy, err);
}

/* Records that the row at block->lines is skipped, for the reason that err holds on entry. */
int block_skip_row(struct source_block *block, struct error *err);

/* Records a warning about the row at block->lines. A block keeps only its first warning. */
PRINTF(2, 3) void block_warn(struct source_block *block, const char *format, ...);

/* Fails with the reason why cell_feature refused a cell. where is such as "column 3". */
int block_explain_feature(const struct cell *cell, const char *where, struct error *err);
