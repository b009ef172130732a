/* data_fields: lists the fields of a file that hold data, in the order of a dataset's first file.
 * Columns that go by position, and features that are not listed, are taken from this list. So the
 * parts of a dataset may have their named columns in any order, with or without the row index that
 * a data frame writes. Files must come here one at a time, in order. */
#pragma once
#include "source/request.h"

struct data_fields {
    /* The numbers of the fields. Where the features are listed, only the first two are given, and
     * one that this file lacks is COLUMN_ABSENT. */
    size_t *items;
    size_t count;
};

/* names has one name for each of the file's fields, or is NULL, and then every field is data.
 * frame_index_names lists further fields that are not data, and may be NULL. The first file with
 * names is recorded in features. Free fields->items, even after a failure. */
int data_fields_list(struct data_fields *fields, struct source_features *features, const char *path,
                     const json_t *names, size_t field_count, const json_t *frame_index_names,
                     struct error *err);
