#include "source/rows/data_fields.h"

#include <assert.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "source/rows/names.h"

/* No request asks for a column by a higher position than this. */
enum { MAX_POSITION = 2 };

/* Whether a field is the row index that pandas, dask or R writes beside the data. is_leading says
 * that no data field comes before it. */
static bool is_frame_index(const json_t *name, bool is_leading, const json_t *frame_index_names) {
    for (size_t i = 0; i < json_array_size(frame_index_names); i++)
        if (json_equal(json_array_get(frame_index_names, i), name)) return true;
    const char *text = json_string_value(name);
    if (is_leading && (!*text || fnmatch("Unnamed: *", text, 0) == 0)) return true;
    return fnmatch("Unnamed: 0*", text, 0) == 0 || fnmatch("__index_level_*__", text, 0) == 0 ||
           strcmp(text, "__null_dask_index__") == 0;
}

static int explain_other_names(const struct source_features *features, const json_t *data_names,
                               struct error *err) {
    struct excerpt first_names = options_show(features->first_names);
    return error_set(err, -EINVAL,
                     "its columns %s are not those of %s, %s; give every file the same ones, or "
                     "move away the file that is not data",
                     options_show(data_names).text, features->first_path, first_names.text);
}

/* Finds the index in data_names of each of the first file's first count names. */
static int find_first_names(const struct source_features *features, const json_t *data_names,
                            size_t count, size_t *indexes, struct error *err) {
    struct source_column *wanted = array_zeroed(count, sizeof *wanted);
    if (!wanted) return error_memory(err);
    for (size_t i = 0; i < count; i++)
        wanted[i] = (struct source_column){.key = "features",
                                           .name = names_at(features->first_names, i).data,
                                           .optional = features->listed != NULL};
    size_t found;
    int rc = names_match(data_names, wanted, count, indexes, &found, err);
    free(wanted);
    if (rc < 0 && rc != -ENOMEM) return explain_other_names(features, data_names, err);
    return rc;
}

/* Reorders the fields, whose names are data_names, to match the first file. */
static int follow_first_file(struct data_fields *fields, const struct source_features *features,
                             const json_t *data_names, struct error *err) {
    assert(json_array_size(data_names) == fields->count);
    if (json_equal(data_names, features->first_names)) return 0;
    size_t count = json_array_size(features->first_names);
    if (features->listed) {
        /* Listed features are found by name, so other columns may come and go. Only those that
         * could be wanted by position are followed. */
        count = MIN(count, MAX_POSITION);
    } else if (fields->count != count || !names_within(data_names, features->first_names)) {
        return explain_other_names(features, data_names, err);
    }

    size_t *reordered = array_zeroed(count, sizeof *reordered);
    if (!reordered) return error_memory(err);
    int rc = find_first_names(features, data_names, count, reordered, err);
    if (rc < 0) {
        free(reordered);
        return rc;
    }
    for (size_t i = 0; i < count; i++)
        if (reordered[i] != COLUMN_ABSENT) reordered[i] = fields->items[reordered[i]];
    free(fields->items);
    *fields = (struct data_fields){.items = reordered, .count = MIN(count, fields->count)};
    return 0;
}

/* A new array with the names of the fields. NULL if out of memory. */
static json_t *names_of(const struct data_fields *fields, const json_t *names) {
    json_t *data_names = json_array();
    for (size_t i = 0; i < fields->count; i++) {
        if (json_array_append(data_names, json_array_get(names, fields->items[i])) < 0) {
            json_decref(data_names);
            return NULL;
        }
    }
    return data_names;
}

int data_fields_list(struct data_fields *fields, struct source_features *features, const char *path,
                     const json_t *names, size_t field_count, const json_t *frame_index_names,
                     struct error *err) {
    *fields = (struct data_fields){.items = array_zeroed(field_count, sizeof *fields->items)};
    if (!fields->items) return error_memory(err);
    for (size_t field = 0; field < field_count; field++) {
        bool is_leading = fields->count == 0;
        if (names && is_frame_index(json_array_get(names, field), is_leading, frame_index_names))
            continue;
        fields->items[fields->count++] = field;
    }
    if (!names) return 0;

    json_t *data_names = names_of(fields, names);
    if (!data_names) return error_memory(err);
    if (features->named_files == 0) {
        features->first_names = json_incref(data_names);
        features->first_path = path;
    }
    features->named_files++;
    int rc = follow_first_file(fields, features, data_names, err);
    json_decref(data_names);
    return rc;
}
