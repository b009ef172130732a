/* block: the columns that a kind asks for, and a run of rows of them in typed arrays. */
#pragma once
#include "base/array.h"
#include "source/instant.h"

/* Beside each type: what a block's array holds. */
enum column_type {
    COLUMN_TEXT,   /* struct span, valid UTF-8 */
    COLUMN_ID,     /* the same, and not empty */
    COLUMN_NUMBER, /* double, finite */
    COLUMN_TIME,   /* struct instant */
};

struct source_column {
    const char *key;                /* the config key that names it */
    const char *name;               /* that key's value, or NULL */
    const char *const *usual_names; /* tried when name is NULL; NULL-terminated */
    enum column_type type;
    const char *time_format;
    bool optional;      /* files may lack it */
    const char *remedy; /* another way out when it is missing, or NULL */
};

struct block_column {
    struct array values;
    bool present;
};

enum { BAD_ROWS_SHOWN = 5 };

struct source_block {
    size_t rows;
    struct block_column *columns; /* in the order asked for */
    size_t column_count;
    size_t capacity; /* in rows */
    size_t lines;    /* that the rows and the bad rows took up */
    size_t bad_rows;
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
void block_free(struct source_block *block);

/* Makes room for at least one more row than the block has. */
int block_grow(struct source_block *block, struct error *err);

/* How the text of a field is to be read. */
struct field_style {
    bool plain;         /* known to be ASCII without NUL */
    bool decimal_comma; /* "4,5" is a number */
};

/* Converts text and stores it in the row that is being added, or explains why it is bad. */
int block_put_text(struct source_block *block, size_t index, const struct source_column *column,
                   struct span text, struct field_style style, struct error *err);
