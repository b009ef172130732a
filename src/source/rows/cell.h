/* cell: one value as a file format has it, and its conversions to the types that callers want.
 * The same value converts to the same result from every format: the integer 7 is the text "7". That
 * is why the format makes no difference to a dataset's fingerprint. A cell owns no memory, and
 * these functions keep no state. The conversions return false if the value is not of their type. */
#pragma once
#include "base/array.h"
#include "base/number.h"
#include "source/rows/timestamp.h"

enum cell_type {
    CELL_MISSING,
    CELL_TEXT,
    CELL_INT,
    CELL_FLOAT,
    CELL_DOUBLE,
    CELL_TIME,
    CELL_LIST,
    /* These two are only for a column that takes whole values. */
    CELL_JSON,       /* a list or an object, as JSON text */
    CELL_INT32S,     /* a list of whole numbers */
    CELL_UNREADABLE, /* a value that no conversion takes; its text says what, such as "an object" */
};

/* No item is itself a list. */
struct cell_list {
    const struct cell *items;
    size_t count;
};

struct cell_int32s {
    const int32_t *items;
    size_t count;
};

struct cell {
    enum cell_type type;
    /* These three are for CELL_TEXT and CELL_JSON, and false otherwise. */
    bool known_ascii;   /* the text is ASCII without NUL, so it needs no check as UTF-8 */
    bool decimal_comma; /* "4,5" is a number */
    /* The text lies in the chunk that is being parsed. So it lasts as long as the block's rows, and
     * whole words may be loaded past its end. */
    bool in_chunk;
    union {
        struct span text;          /* CELL_TEXT, CELL_JSON and CELL_UNREADABLE */
        int64_t whole;             /* CELL_INT */
        double real;               /* CELL_FLOAT and CELL_DOUBLE */
        struct timestamp time;     /* CELL_TIME */
        struct cell_list list;     /* CELL_LIST */
        struct cell_int32s int32s; /* CELL_INT32S */
    };
};

/* False for a list and for what is unreadable. The conversions below take neither. */
static inline bool cell_is_single(const struct cell *cell) {
    return cell->type < CELL_LIST;
}

/* A buffer that can hold any number or time as text. */
struct cell_spelling {
    char text[96];
};

/* The value as text, which is empty if it is missing. The result may point into buffer. */
struct span cell_text(const struct cell *cell, struct cell_spelling *buffer);

/* cell_text for an id under ids: numbers. A whole number gets its plain spelling, so "7.0" and
 * "007" become "7", and all else stays as it is. False for a float that is so large that it may
 * have lost digits. */
bool cell_numeric_id(const struct cell *cell, struct cell_spelling *buffer, struct span *id);

/* Appends a cell to items for each word of a CELL_TEXT. Any run of the separators ends a word. */
int cell_split(const struct cell *cell, const char *separators, struct array *items,
               struct error *err);

/* The value as a finite number. A time becomes its seconds since 1970. */
bool cell_number(const struct cell *cell, double *value);

/* The value as a float32 feature. Infinities and booleans are accepted, and a missing value becomes
 * NaN: a null, or the text "", "NaN" or "NA". False for other words, and for a finite number that
 * is too large for float32. */
bool cell_feature(const struct cell *cell, float *value);

/* cell_feature for inner loops, with a shortcut for short decimal numbers. */
static inline bool cell_feature_inline(struct cell cell, float *value) {
    if (cell.in_chunk && number_parse_short(cell.text, value)) return true;
    /* Taking the address of a copy lets the compiler keep the original in registers. */
    struct cell copy = cell;
    return cell_feature(&copy, value);
}

/* Like cell_feature, but without the rounding to float32, and false for an infinity. */
bool cell_measure(const struct cell *cell, double *value);

/* The value as a whole number, which may be written as "7.0" or "7e3". False for a date. */
bool cell_integer(const struct cell *cell, int64_t *value);

/* The value as a time. format is as for timestamp_parse, and CELL_TIME ignores it. */
bool cell_timestamp(const struct cell *cell, const char *format, struct timestamp *value);
