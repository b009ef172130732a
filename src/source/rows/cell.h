/* cell: one value as a format has it, and its conversions. Whatever the format, the same value
 * gives the same result: the integer 7 is the text "7". */
#pragma once
#include "base/number.h"
#include "source/rows/timestamp.h"

enum cell_type { CELL_MISSING, CELL_TEXT, CELL_INT, CELL_FLOAT, CELL_DOUBLE, CELL_TIME };

struct cell {
    enum cell_type type;
    /* Of text: */
    bool plain;         /* known to be ASCII without NUL */
    bool decimal_comma; /* "4,5" is a number */
    bool in_chunk;      /* it lies in the chunk, so it lasts, and may be read past its end */
    union {
        struct span text;
        int64_t whole;
        double real; /* FLOAT and DOUBLE */
        struct timestamp time;
    };
};

/* Room for any cell but text, spelt out. */
struct cell_spelling {
    char text[96];
};

struct span cell_text(const struct cell *cell, struct cell_spelling *room);

/* A finite number. A time is its seconds since 1970. */
bool cell_number(const struct cell *cell, double *value);

/* Infinity is a value too, and NaN stands for missing: a null, or "", "NaN" or "NA" as text.
 * False for a word, and for a number that float32 cannot hold. */
bool cell_feature(const struct cell *cell, float *value);

/* The same, for inner loops. The copy lets the caller's cell live in registers. */
static inline bool cell_feature_inline(struct cell cell, float *value) {
    if (cell.in_chunk && number_parse_short(cell.text, value)) return true;
    struct cell copy = cell;
    return cell_feature(&copy, value);
}

/* A finite feature, or a missing one, without the rounding to float32. */
bool cell_measure(const struct cell *cell, double *value);

bool cell_integer(const struct cell *cell, int64_t *value);
bool cell_timestamp(const struct cell *cell, const char *format, struct timestamp *value);
