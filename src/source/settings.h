/* settings: the config keys that say where a dataset's files are and how they are written. */
#pragma once
#include "base/options.h"

enum source_header { HEADER_AUTO, HEADER_TRUE, HEADER_FALSE };
enum source_escape { ESCAPE_QUOTE, ESCAPE_BACKSLASH, ESCAPE_NONE };
enum source_bad_rows { BAD_ROWS_FAIL, BAD_ROWS_SKIP };

enum split { SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, SPLIT_INFER, SPLIT_COUNT };
extern const char *const split_names[SPLIT_COUNT];

enum { DELIMITER_LIMIT = 15 };

/* A dataset has a list of files for each split, and then one for each key of its kind that names
 * further files, such as a saved numbering. */
enum { FILE_LISTS = SPLIT_COUNT + 3 };

struct source_settings {
    const json_t *paths[FILE_LISTS]; /* NULL where none are given */
    const json_t *columns;
    const char *format, *delimiter, *encoding;
    int64_t header, escape, bad_rows;
    int64_t index_base, skip_rows, max_depth, pipe_timeout_ms;
    bool optional_splits, pipe;
};

extern const struct option_spec source_setting_table[];

/* Checks what the table cannot. On failure *culprit is the key at fault. */
int source_settings_check(const struct source_settings *settings, const char **culprit,
                          struct error *err);

/* For finding columns by name: refuses keys under which text files could have no names. */
int source_settings_check_named(const struct source_settings *settings, struct error *err);

/* A new array of names, with each run such as "I1..I13" written out. */
int source_expand_names(const json_t *names, json_t **expanded, struct error *err);
