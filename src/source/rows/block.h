/* block: the columns that a kind asks for, and a run of rows of them in typed arrays. */
#pragma once
#include "base/array.h"
#include "source/rows/cell.h"

/* Beside each type: what a block's array holds. */
enum column_type {
    COLUMN_TEXT,    /* struct span, valid UTF-8 */
    COLUMN_ID,      /* the same, and not empty */
    COLUMN_NUMBER,  /* double, finite */
    COLUMN_MEASURE, /* double, within the range of float; NaN where it is missing */
    COLUMN_FLOAT,   /* float, finite; NaN in a row that has no such role */
    COLUMN_INTEGER, /* int64_t; COLUMN_NO_INTEGER in a row that has no such role */
    COLUMN_TIME,    /* struct instant */
    COLUMN_CODE,    /* uint32_t, from the column's own function */
};

#define COLUMN_NO_INTEGER INT64_MIN

/* What LIBSVM and RecordIO rows have beside their features. */
enum column_role { ROLE_NONE, ROLE_LABEL, ROLE_WEIGHT, ROLE_QID, ROLE_COUNT };

struct source_column {
    const char *key;                /* the config key that names it */
    const char *name;               /* that key's value, or NULL */
    const char *const *usual_names; /* tried when name is NULL; NULL-terminated, or NULL */
    enum column_type type;
    const char *time_format;
    bool optional;      /* files may lack it */
    bool listed;        /* its key lists several, so messages go by its name */
    const char *remedy; /* another way out when it is missing, or NULL */
    /* For a column without any name: */
    size_t position; /* from 1, not counting a data frame's index; 0 for none */
    enum column_role role;
    /* For COLUMN_CODE. It runs on any thread, and -EINVAL says why the row is bad. */
    int (*encode)(const struct source_column *column, const struct cell *cell, uint32_t *code,
                  struct error *err);
    const void *context;
};

static inline bool column_is_named(const struct source_column *column) {
    return column->name || column->usual_names;
}

struct block_column {
    struct array values;
    bool present;
};

/* Dense rows have width values each, with NaN for missing. Sparse ones have only those present. */
struct block_features {
    bool sparse;
    size_t width;         /* that the rows have or declare; 0 if they do not say */
    size_t reach;         /* sparse: one past the highest index, even of a missing value */
    struct array values;  /* float */
    struct array indices; /* sparse: uint32_t, ascending within a row */
    struct array ends;    /* sparse: size_t, where each row's values end */
};

enum { BAD_ROWS_SHOWN = 5 };

struct source_block {
    const char *path;
    size_t rows;
    struct block_column *columns; /* in the order asked for */
    size_t column_count;
    struct block_features features; /* if they were asked for */
    size_t capacity;                /* in rows */
    struct array pages;             /* char *: holds texts that are not in the chunk */
    size_t page_used;
    size_t lines; /* or records, that the rows and the bad rows took up */
    size_t bad_rows;
    struct array gaps; /* size_t: for each bad row, the number of rows before it */
    struct block_fault {
        size_t line; /* from 0 at the start of the block */
        struct error cause;
    } faults[BAD_ROWS_SHOWN]; /* the first bad rows */
    struct block_fault doubt; /* the first row that was read but may be misread, if it has a code */
};

/* NULL for an optional column that the files lack. Texts live as long as the block's rows. */
static inline void *block_values(const struct source_block *block, size_t column) {
    return block->columns[column].present ? block->columns[column].values.data : NULL;
}

int block_init(struct source_block *block, size_t column_count, struct error *err);
void block_clear(struct source_block *block);
void block_free(struct source_block *block);

/* Makes room for one more row in the columns. */
int block_grow(struct source_block *block, struct error *err);

/* Converts a cell and stores it in the row that is being added. -EINVAL says why the row is bad. */
int block_put(struct source_block *block, size_t index, const struct source_column *column,
              const struct cell *cell, struct error *err);

/* The same, for inner loops. The commonest cell, plain text, stays in registers. */
static inline int block_put_inline(struct source_block *block, size_t index,
                                   const struct source_column *column, struct cell cell,
                                   struct error *err) {
    if (cell.in_chunk && cell.plain &&
        (column->type == COLUMN_TEXT || (column->type == COLUMN_ID && cell.text.size))) {
        struct span *text = (struct span *)block->columns[index].values.data + block->rows;
        text->data = cell.text.data, text->size = cell.text.size;
        return 0;
    }
    struct cell copy = cell;
    return block_put(block, index, column, &copy, err);
}

/* Has the user warned about the row at block->lines, unless an earlier one was doubtful too. */
PRINTF(2, 3) void block_warn(struct source_block *block, const char *format, ...);

/* Says why cell_feature refused a cell. place is such as "column 3". */
int block_explain_feature(const struct cell *cell, const char *place, struct error *err);
