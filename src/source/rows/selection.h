/* selection: says which fields of one file's rows hold the requested columns and the features.
 * Fields are numbered from 0, in the file's order.
 *
 * A format builds a selection in two steps while it starts a file: selection_match finds what has a
 * name, and selection_complete finds the rest. After that the selection does not change, and any
 * thread may use it to add rows to a block, through add_row.h. */
#pragma once
#include "source/request.h"
#include "source/rows/names.h"

/* All zeros is an empty selection. */
struct selection {
    json_t *names;         /* the name of each field; NULL if the file has no names */
    size_t *column_fields; /* the field of each of the request's columns, or COLUMN_ABSENT */
    /* The field of each feature. This array directly follows column_fields, in one allocation. */
    size_t *feature_fields;
    size_t feature_count;
    /* For each column and then each listed feature: if the file lacks it and a partition has it,
     * that text, and otherwise a missing cell. NULL if the file's path has no partitions. */
    struct cell *partition_cells;
    /* For each feature: the length of its lists, or 0 for single values. NULL without any lists. */
    size_t *list_lengths;
    /* For each feature: the requested column with is_feature that it is, or COLUMN_ABSENT. NULL if
     * the request has no such columns. */
    size_t *feature_columns;
    size_t width; /* the number of features in a row, with each item of a list as one */
};

/* The partition's value for one of the columns or, counting on after those, the listed features.
 * It must be one whose field is COLUMN_ABSENT. NULL if no partition has it either. */
static inline const struct cell *selection_partition(const struct selection *selection,
                                                     size_t wanted) {
    const struct cell *cells = selection->partition_cells;
    return cells && cells[wanted].type != CELL_MISSING ? &cells[wanted] : NULL;
}

/* Whether blocks get a placeholder for a feature, since the caller reads it as a column. */
static inline bool selection_is_placeholder(const struct selection *selection, size_t feature) {
    return selection->feature_columns && selection->feature_columns[feature] != COLUMN_ABSENT;
}

/* Whether the request finds any column or feature by name. */
bool selection_needs_names(const struct source_request *request);

/* Finds the named columns and the listed features among a file's names, and keeps a reference to
 * names. A partition stands in for a column that the file lacks, if the config names that column or
 * it is required. The errors and *found are those of names_match. names may be NULL, and it may be
 * called again with other names. */
int selection_match(struct selection *selection, const struct source_request *request,
                    json_t *names, size_t *found, struct error *err);

/* selection_match with the names that the setting 'columns' lists. */
int selection_match_listed(struct selection *selection, const struct source_request *request,
                           struct error *err);

/* For a request with found_columns, selection_complete fills those in and then fails with this,
 * which ends the reading. */
enum { COLUMNS_FOUND = -ECANCELED };

/* Finds the columns that go by position and, unless the features are listed, makes a feature of
 * every field that is left. Call it after a match, or without one if the file has no names.
 * Files must come in order, since the first that has names sets the order of the features for all.
 * frame_index_names lists fields that are a data frame's index rather than data, and may be NULL.
 */
int selection_complete(struct selection *selection, const struct source_request *request,
                       const char *path, size_t field_count, const json_t *frame_index_names,
                       struct error *err);

/* The requested column that takes the whole values of a field, or NULL. */
const struct source_column *selection_whole_column(const struct selection *selection,
                                                   const struct source_request *request,
                                                   size_t field);

/* A new array that says for each field whether it is selected. NULL if out of memory. */
bool *selection_list_fields(const struct selection *selection, const struct source_request *request,
                            size_t field_count);

/* For a format that has lists, after selection_complete: says how long the lists of each feature
 * are, or 0. The lengths that an earlier file has given take precedence. */
int selection_set_list_lengths(struct selection *selection, const struct source_request *request,
                               const size_t *lengths, struct error *err);

/* Appends text such as ", label in column 1, 12 features" to the string in out. */
void selection_describe(const struct selection *selection, const struct source_request *request,
                        char *out, size_t capacity);

void selection_free(struct selection *selection);

/* Tells an empty block which columns its rows will have, and how many features. */
void selection_start_block(const struct selection *selection, const struct source_request *request,
                           struct source_block *block);
