/* column: describes a column that a caller wants from its files, and the type that it wants. */
#pragma once
#include "source/rows/value_list.h"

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
    COLUMN_INT32,   /* int32_t; with LISTS_KEPT, a text such as "[1, 2]" or "1 2" is that list */
    /* struct span, valid UTF-8: a list or an object as JSON, however nested, which the caller must
     * parse and check. A text is handed over as it is, without quotes, since it may hold JSON. A
     * missing value is empty, so some files may lack an optional column that others have. */
    COLUMN_JSON,
};

#define COLUMN_NO_INTEGER INT64_MIN

/* The values that a sparse row, as in LIBSVM and RecordIO, can have beside its features. */
enum column_role { ROLE_NONE, ROLE_LABEL, ROLE_WEIGHT, ROLE_QID, ROLE_COUNT };

/* What a column makes of a cell that is a list. */
enum column_lists {
    LISTS_REFUSED,
    /* The block has a list of values for each row. A single value is a list of one, and a missing
     * one is an empty list. In a column with an id_noun, a text is split at the column's separator,
     * and empty ids are left out. */
    LISTS_KEPT,
    /* Each item makes a row, which repeats the other columns. Several such lists in a record go in
     * step, and must have one length. */
    LISTS_AS_ROWS,
};

/* A column that the caller wants. It is found by name, or else by usual_names, or else by position
 * or role. */
struct source_column {
    const char *key;                /* the config key that names the column, for messages */
    const char *name;               /* the value of that config key, or NULL if it is not given */
    const char *const *usual_names; /* tried when name is NULL; NULL-terminated, or NULL */
    enum column_type type;
    const char *time_format;  /* for COLUMN_TIME: as for timestamp_parse, or NULL */
    bool optional;            /* files may lack the column, but then all of them must */
    bool listed;              /* the config key lists several columns, so messages use name */
    const char *remedy;       /* further advice for when the column is missing, or NULL */
    const char *value_remedy; /* further advice for a value of the wrong type, or NULL */
    enum column_lists lists;
    /* For LISTS_AS_ROWS: a list here makes no rows by itself, and must go with one that does. */
    bool only_in_step;
    /* The column is also one of the features, whose values the caller works out from it. Blocks
     * have a placeholder for that feature. */
    bool is_feature;
    const char
        *separator; /* between the ids of a list that is written as text; NULL refuses text */
    /* For a column of ids, what they are ids of, such as "user". The setting 'ids' applies to such
     * columns, and those with the same noun should spell their ids alike. Otherwise NULL. */
    const char *id_noun;
    /* The class names that every value must be among, or NULL. A COLUMN_ID gets the name as it is
     * listed, and a column of another type gets its index. */
    const struct value_list *labels;

    /* For a column without any name: */
    size_t position;       /* from 1, not counting a data frame's index; 0 for none */
    enum column_role role; /* where a sparse row has the value */

    /* For COLUMN_CODE. It runs on several threads at once, and -EINVAL marks the row as bad. */
    int (*encode)(const struct source_column *column, const struct cell *cell, uint32_t *code,
                  struct error *err);
    const void *context;  /* for encode */
    bool encodes_numbers; /* so the setting 'decimal' applies to its cells */
};

static inline bool column_is_named(const struct source_column *column) {
    return column->name || column->usual_names;
}

/* Whether a name is the column's, or one of its usual ones, in either case. */
static inline bool column_goes_by(const struct source_column *column, struct span name) {
    if (column->name) return span_spells(name, column->name);
    for (const char *const *usual = column->usual_names; usual && *usual; usual++)
        if (span_spells(name, *usual)) return true;
    return false;
}

/* Whether a format should give the column its lists in one piece, not as a cell for each item. */
static inline bool column_takes_whole_values(const struct source_column *column) {
    return column->type == COLUMN_JSON ||
           (column->type == COLUMN_INT32 && column->lists == LISTS_KEPT);
}

static inline bool column_holds_text(const struct source_column *column) {
    return column->type == COLUMN_TEXT || column->type == COLUMN_ID;
}
