/* names: finds the columns that a caller asks for among the column names that a file has.
 * Names match without regard to case, Unicode form, surrounding blanks or a RecBole suffix such as
 * ":token". A list of names is a JSON array of strings, spelt as in the file, so they need not be
 * valid UTF-8. These functions keep no state. */
#pragma once
#include <jansson.h>

#include "source/rows/column.h"

/* Stands in for the index of a column that the file lacks. */
#define COLUMN_ABSENT SIZE_MAX

/* The name at an index. Its text is NUL-terminated, and belongs to the list. */
static inline struct span names_at(const json_t *names, size_t index) {
    const json_t *name = json_array_get(names, index);
    return (struct span){json_string_value(name), json_string_length(name)};
}

/* A hash table of a list of names. Once it is built, any thread may search it. */
struct name_index {
    struct strtab normal_names;
    struct array places; /* for each of those, where it occurs in the list */
};

/* Call name_index_free even after a failure. */
int name_index_init(struct name_index *index, const json_t *names, struct error *err);
void name_index_free(struct name_index *index);

/* Sets *first to the first place in the list that matches the name, or to COLUMN_ABSENT. scratch is
 * the caller's, who may use it for many calls. */
int name_index_find(const struct name_index *index, struct span name, struct array *scratch,
                    size_t *first, struct error *err);

/* Whether RecBole's suffix declares that a column's cells are lists, with blanks between items. */
bool names_declares_list(struct span name);

/* Whether every name in subset matches a name in all. */
bool names_within(const json_t *subset, const json_t *all);

/* Sets indexes[i] to the index in names of columns[i], or to COLUMN_ABSENT, and *found to the
 * number of columns that are there. If a required column has none of its usual names, those also
 * match with other separators, as movie_id does movieId. Fails with -ENOENT if a required column is
 * missing, and with -EINVAL if a column matches twice. The outputs are complete after those
 * failures too. */
int names_match(const json_t *names, const struct source_column *columns, size_t count,
                size_t *indexes, size_t *found, struct error *err);
