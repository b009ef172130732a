/* names: finds the columns that a caller asks for among the column names that a file has.
 * Names match without regard to case, Unicode form, surrounding blanks or a RecBole suffix such as
 * ":token". A list of names is a JSON array of strings, spelt as in the file, so they need not be
 * valid UTF-8. These functions keep no state. */
#pragma once
#include <jansson.h>

#include "source/rows/block.h"

/* Stands in for the index of a column that the file lacks. */
#define COLUMN_ABSENT SIZE_MAX

/* The name at an index. Its text is NUL-terminated, and belongs to the list. */
static inline struct span names_at(const json_t *names, size_t index) {
    const json_t *name = json_array_get(names, index);
    return (struct span){json_string_value(name), json_string_length(name)};
}

/* Whether every name in subset matches a name in all. */
bool names_within(const json_t *subset, const json_t *all);

/* Sets indexes[i] to the index in names of columns[i], or to COLUMN_ABSENT, and *found to the
 * number of columns that are there. Fails with -ENOENT if a required column is missing, and with
 * -EINVAL if a column matches twice. The outputs are complete after those failures too. */
int names_match(const json_t *names, const struct source_column *columns, size_t count,
                size_t *indexes, size_t *found, struct error *err);
