/* settings: the config keys that say where a dataset's files are and how they are written.
 * options_read fills a struct source_settings from source_setting_table. The struct borrows its
 * texts and lists from the resolved config, and any thread may read it. */
#pragma once
#include "base/options.h"

/* These follow the order of the words in source_setting_table. */
enum source_header { HEADER_AUTO, HEADER_TRUE, HEADER_FALSE };
enum source_escape { ESCAPE_QUOTE, ESCAPE_BACKSLASH, ESCAPE_NONE };
enum source_bad_rows { BAD_ROWS_FAIL, BAD_ROWS_SKIP };
enum source_ids { IDS_TEXT, IDS_NUMBERS };
enum source_decimal { DECIMAL_AUTO, DECIMAL_POINT, DECIMAL_COMMA };
enum source_part_order { PART_ORDER_BYTES, PART_ORDER_NATURAL };

enum split { SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, SPLIT_INFER, SPLIT_COUNT };
extern const char *const split_names[SPLIT_COUNT];

enum { MAX_DELIMITER_BYTES = 15 };

/* A dataset has one list of files for each split. The lists after those are for settings outside
 * this table that name further files. */
enum { FILE_LISTS = SPLIT_COUNT + 5 };

/* source_setting_table has the meaning and the default of each field. */
struct source_settings {
    const json_t *paths[FILE_LISTS]; /* arrays of strings; NULL where none are given */
    /* For each list that is a side table, which has input keys of its own. Otherwise NULL. */
    const struct source_settings *side_tables[FILE_LISTS];
    const json_t *given;   /* in a side table's own settings: its map in the config */
    const json_t *columns; /* as written, so "I1..I13" is one name; NULL if not given */
    const json_t *missing; /* NULL if not given */
    const char *format;
    const char *delimiter;
    const char *encoding;
    int64_t header;   /* enum source_header */
    int64_t escape;   /* enum source_escape, or OPTION_UNSET */
    int64_t bad_rows; /* enum source_bad_rows */
    int64_t decimal;  /* enum source_decimal */
    /* These two are OPTION_UNSET if they are not given, and then doubtful input gets a warning. */
    int64_t ids;        /* enum source_ids */
    int64_t part_order; /* enum source_part_order */
    int64_t keep_parts; /* 0, 1 or OPTION_UNSET, which counts as 1 */
    int64_t index_base;
    int64_t skip_rows;
    int64_t max_depth;
    int64_t pipe_timeout_ms;
    bool optional_splits;
    bool pipe;
};

extern const struct option_spec source_setting_table[];

/* The characters of a delimiter that is given by a name, such as "tab", or as itself. */
const char *source_delimiter_text(const char *name);

/* For a caller that finds its columns by name: refuses settings under which the columns of a text
 * file could have no names. */
int source_settings_check_named(const struct source_settings *settings, struct error *err);

/* Copies an array of column names, writing out each range such as "I1..I13". NULL counts as an
 * empty array. The caller owns *expanded, which is NULL after a failure. */
int source_expand_names(const json_t *names, json_t **expanded, struct error *err);

/* The mark that may separate thousands in delimited text, or NUL if the settings allow none. */
static inline char source_thousands_separator(const struct source_settings *settings) {
    if (settings->decimal == DECIMAL_AUTO) return '\0';
    return settings->decimal == DECIMAL_COMMA ? '.' : ',';
}
