/* block: holds a run of rows in typed arrays, and converts cells to those types.
 * A format fills a block from one chunk of a file, and the caller's sink then reads it. Each worker
 * thread owns one block, and reuses it for every chunk. */
#pragma once
#include "base/array.h"
#include "base/report.h"
#include "source/rows/column.h"
#include "source/rows/decimal_marks.h"

/* How the settings 'missing' and 'ids' change the meaning of cells. */
struct cell_rules {
    struct value_list missing;
    bool numeric_ids;
};

struct block_column {
    /* One for each row, or with LISTS_KEPT those of each row in turn. The sizes of these arrays are
     * not kept up to date. */
    struct array values;
    struct array
        list_ends;        /* LISTS_KEPT: size_t for each row, the number of values up to its end */
    bool present;         /* false if the file lacks this column */
    bool is_plain;        /* it has single values, and no rule or label changes them */
    size_t feature_index; /* for a column with is_feature: its place in a row of features */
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

#define NO_ROW SIZE_MAX

struct row_problem {
    size_t line; /* from 0 at the start of the block */
    struct error cause;
};

struct source_block {
    const struct cell_rules *rules;
    bool has_missing_markers;
    const char *path;             /* of the file that the rows are from */
    struct report *report;        /* that file's, for a sink's warnings about its rows */
    size_t rows;                  /* not counting bad ones */
    struct block_column *columns; /* in the order of the request */
    size_t column_count;
    struct block_features features; /* empty unless the request asks for features */
    size_t capacity_rows;           /* how many values each column has memory for */

    /* For a file of ready token ids, whose documents may be longer than a block: */
    bool is_token_file;
    bool lacks_bounds;  /* the file does not say where documents end, so it is all one row */
    bool continues_row; /* the first row is more of the last row of the block before */

    /* Copies of the texts that are not in the chunk. Pages never move, so spans into them last. */
    struct array text_pages; /* char * */
    size_t last_page_used_bytes;

    size_t lines;    /* parsed so far, including blank and bad ones; records, in a binary format */
    size_t bad_rows; /* skipped, by the format or through source_reject_row */
    /* A size_t for each row that the format skipped: the number of good rows before it in this
     * block. From these a caller can number the rows as the file does. */
    struct array gaps;
    struct row_problem first_bad_rows[BAD_ROWS_SHOWN]; /* in the order of their lines */
    struct array row_lines;   /* if the request keeps lines: a size_t for each row, its line */
    bool skips_rejected_rows; /* what source_reject_row does */
    size_t rejected_row;      /* the row that source_reject_row failed on, or NO_ROW */
    size_t
        last_field; /* the field that add_row was at, which after a failure is the one at fault */
    bool failed_on_row; /* the block's failure is a bad row, which bad_rows: skip would drop */
    struct decimal_marks decimal_marks;
    bool has_warning;
    struct row_problem warning; /* about the first row that was read, but perhaps not as meant */
    bool has_rounded_integer;
    struct row_problem rounded_integer; /* the first whole number that became another feature */
};

/* A column's array, of the type that enum column_type gives, or NULL if the file lacks the column.
 * Texts last as long as the block's rows. */
static inline void *block_values(const struct source_block *block, size_t column) {
    return block->columns[column].present ? block->columns[column].values.data : NULL;
}

/* The values [first, end) of a column with LISTS_KEPT that make up one row's list. */
struct value_range {
    size_t first, end;
};

static inline struct value_range block_list(const struct source_block *block, size_t column,
                                            size_t row) {
    const size_t *ends = block->columns[column].list_ends.data;
    return (struct value_range){row ? ends[row - 1] : 0, ends[row]};
}

/* The rules must outlive the block. */
int block_init(struct source_block *block, const struct source_column *columns, size_t column_count,
               const struct cell_rules *rules, struct error *err);

/* Empties the block, and keeps most of its memory for the next rows. */
void block_clear(struct source_block *block);
void block_free(struct source_block *block);

/* Enlarges the columns. Call it before adding a row when rows has reached capacity_rows. */
int block_grow(struct source_block *block, struct error *err);

/* Converts a cell to the column's type, and stores it in column number index of the row that is
 * being added, which is row number block->rows. -EINVAL means that the row is bad. */
int block_put(struct source_block *block, size_t index, const struct source_column *column,
              const struct cell *cell, struct error *err);

/* Every word that databases and data frames write for a missing value is short, and has an N as its
 * first or second letter. The text must not be empty, and must lie in the chunk. */
static inline bool block_may_be_null_word(struct span text) {
    return (text.size <= 4) & ((text.data[0] == 'N') | (text.data[1] == 'N'));
}

/* block_put for inner loops, with a shortcut for text that needs neither a check nor a copy. */
static inline int block_put_inline(struct source_block *block, size_t index,
                                   const struct source_column *column, struct cell cell,
                                   struct error *err) {
    const struct block_column *out = &block->columns[index];
    if (cell.in_chunk && cell.known_ascii && out->is_plain &&
        (column->type == COLUMN_TEXT ||
         (column->type == COLUMN_ID && cell.text.size && !block_may_be_null_word(cell.text)))) {
        struct span *text = (struct span *)out->values.data + block->rows;
        text->data = cell.text.data;
        text->size = cell.text.size;
        return 0;
    }
    /* Taking the address of a copy lets the compiler keep the original in registers. */
    struct cell copy = cell;
    return block_put(block, index, column, &copy, err);
}

/* cell_feature under the block's rules. */
bool block_feature(const struct source_block *block, const struct cell *cell, float *value);

/* block_feature for inner loops, with a shortcut for short decimal numbers. */
static inline bool block_feature_inline(const struct source_block *block, const struct cell *cell,
                                        float *value) {
    if (cell->in_chunk && !block->has_missing_markers && number_parse_short(cell->text, value))
        return true;
    return block_feature(block, cell, value);
}

/* For a request that keeps lines: notes that the row that is being added is at block->lines. */
int block_keep_line(struct source_block *block, struct error *err);

/* Counts a bad row, and keeps its cause if it is among the block's first. */
void block_note_bad_row(struct source_block *block, size_t line, const struct error *cause);

/* Records that the row at block->lines is skipped, for the reason that err holds on entry. */
int block_skip_row(struct source_block *block, struct error *err);

/* Records a warning about the row at block->lines. A block keeps only its first warning. */
PRINTF(2, 3) void block_warn(struct source_block *block, const char *format, ...);
