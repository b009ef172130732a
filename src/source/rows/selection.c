#include "source/rows/selection.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "source/rows/data_fields.h"
#include "source/rows/label_check.h"

enum { MAX_LIST_FEATURES = 1 << 20 };

static const json_t *listed_features(const struct source_request *request) {
    return request->features ? request->features->listed : NULL;
}

bool selection_needs_names(const struct source_request *request) {
    for (size_t i = 0; i < request->column_count; i++)
        if (column_is_named(&request->columns[i])) return true;
    return listed_features(request) != NULL;
}

/* Sizes the two arrays of fields, and keeps their content. At first every column is absent. */
static int resize_fields(struct selection *selection, size_t columns, size_t features,
                         struct error *err) {
    bool is_new = !selection->column_fields;
    size_t count = columns + features + 1; /* never 0, for which realloc may return NULL */
    size_t *fields = reallocarray(selection->column_fields, count, sizeof *fields);
    if (!fields) return error_memory(err);
    if (is_new)
        for (size_t i = 0; i < columns; i++) fields[i] = COLUMN_ABSENT;
    selection->column_fields = fields;
    selection->feature_fields = fields + columns;
    return 0;
}

/* Finds the partitions that could stand in for wanted columns, and makes those columns optional. */
static int match_partitions(struct selection *selection, const struct partitions *partitions,
                            struct source_column *wanted, size_t count, struct error *err) {
    if (!selection->partition_cells)
        selection->partition_cells = array_zeroed(count, sizeof *selection->partition_cells);
    if (!selection->partition_cells) return error_memory(err);
    size_t *indexes = selection->column_fields; /* until the fields are matched */
    size_t found;
    if (names_match(partitions->names, wanted, count, indexes, &found, err) == -ENOMEM)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        if (indexes[i] == COLUMN_ABSENT || (wanted[i].optional && !wanted[i].name)) continue;
        selection->partition_cells[i] =
            (struct cell){.type = CELL_TEXT, .text = names_at(partitions->values, indexes[i])};
        wanted[i].optional = true;
    }
    return 0;
}

int selection_match(struct selection *selection, const struct source_request *request,
                    json_t *names, size_t *found, struct error *err) {
    const json_t *listed = listed_features(request);
    size_t column_count = request->column_count;
    selection->feature_count = json_array_size(listed);
    TRY(resize_fields(selection, column_count, selection->feature_count, err));

    /* The features are looked up as further columns, so one match fills both arrays. */
    size_t wanted_count = column_count + selection->feature_count;
    struct source_column *wanted = array_zeroed(wanted_count, sizeof *wanted);
    if (!wanted) return error_memory(err);
    memcpy(wanted, request->columns, column_count * sizeof *wanted);
    for (size_t i = 0; i < selection->feature_count; i++)
        wanted[column_count + i] =
            (struct source_column){.key = "features", .name = names_at(listed, i).data};
    size_t *fields = selection->column_fields;
    int rc = names_match(names, wanted, wanted_count, fields, found, err);
    /* Something must come from the file itself, or any line would pass for its header. */
    bool uses_file = *found || (request->features && !listed);
    if (uses_file && *found < wanted_count && rc != -ENOMEM && request->partitions.names) {
        rc = match_partitions(selection, &request->partitions, wanted, wanted_count, err);
        if (!rc) rc = names_match(names, wanted, wanted_count, fields, found, err);
    }
    free(wanted);

    json_incref(names);
    json_decref(selection->names);
    selection->names = names;
    return rc;
}

int selection_match_listed(struct selection *selection, const struct source_request *request,
                           struct error *err) {
    json_t *names;
    TRY(source_expand_names(request->settings->columns, &names, err));
    size_t found;
    int rc = selection_match(selection, request, names, &found, err);
    if (rc < 0) error_prefix(err, "in the key 'columns', ");
    json_decref(names);
    return rc;
}

/* The requested column that a field holds, or NULL. One that is no feature takes precedence. */
static const struct source_column *column_in(const struct selection *selection,
                                             const struct source_request *request, size_t field) {
    const struct source_column *found = NULL;
    for (size_t i = 0; i < request->column_count; i++) {
        if (selection->column_fields[i] != field) continue;
        found = &request->columns[i];
        if (!found->is_feature) break;
    }
    return found;
}

static int select_columns_by_position(struct selection *selection,
                                      const struct source_request *request, const char *path,
                                      const struct data_fields *data, struct error *err) {
    for (size_t i = 0; i < request->column_count; i++) {
        const struct source_column *column = &request->columns[i];
        size_t position = column->position;
        if (column_is_named(column) || !position) continue;
        size_t field = position <= data->count ? data->items[position - 1] : COLUMN_ABSENT;
        if (field == COLUMN_ABSENT)
            return error_set(err, -EINVAL,
                             "it has no column %zu to be the %s; name that in the key '%s'",
                             position, column->key, column->key);
        const struct source_column *other = column_in(selection, request, field);
        if (other)
            return error_set(
                err, -EINVAL,
                "column %zu would be both the %s and the %s; name the first in the key '%s'",
                position, column->key, other->key, column->key);
        selection->column_fields[i] = field;
        if (column->role == ROLE_LABEL && selection->names)
            TRY(label_check_position(request, path, selection->names, field, err));
    }
    return 0;
}

static int check_listed_features(const struct selection *selection,
                                 const struct source_request *request, struct error *err) {
    for (size_t i = 0; i < selection->feature_count; i++) {
        size_t field = selection->feature_fields[i];
        if (field == COLUMN_ABSENT) continue;
        const struct source_column *column = column_in(selection, request, field);
        if (column && !column->is_feature)
            return error_set(err, -EINVAL,
                             "the feature '%s' is also the %s; leave it out of 'features', or "
                             "change the key '%s'",
                             names_at(selection->names, field).data, column->key, column->key);
    }
    return 0;
}

static void select_unused_as_features(struct selection *selection,
                                      const struct source_request *request,
                                      const struct data_fields *data) {
    assert(selection->feature_count == 0);
    for (size_t i = 0; i < data->count; i++) {
        size_t field = data->items[i];
        const struct source_column *column = column_in(selection, request, field);
        if (!column || column->is_feature)
            selection->feature_fields[selection->feature_count++] = field;
    }
}

/* Sets *feature to the one that a requested column is, or to COLUMN_ABSENT. */
static int find_feature(const struct selection *selection, const struct source_request *request,
                        size_t column, size_t *feature, struct error *err) {
    *feature = COLUMN_ABSENT;
    size_t field = selection->column_fields[column];
    if (field != COLUMN_ABSENT) {
        for (size_t i = 0; i < selection->feature_count; i++)
            if (selection->feature_fields[i] == field) *feature = i;
        return 0;
    }
    /* A partition is a feature only if it is listed as one. */
    const json_t *listed = listed_features(request);
    size_t found;
    int rc = names_match(listed, &request->columns[column], 1, feature, &found, err);
    return rc == -ENOENT ? 0 : rc;
}

static int match_feature_column(struct selection *selection, const struct source_request *request,
                                size_t index, struct error *err) {
    const struct source_column *column = &request->columns[index];
    size_t feature;
    TRY(find_feature(selection, request, index, &feature, err));
    if (feature == COLUMN_ABSENT)
        return error_set(err, -EINVAL,
                         "'%s' is in the key '%s', but is not a feature; list it in 'features', "
                         "and give it no other use, or take it out of '%s'",
                         column->name, column->key, column->key);
    if (!selection->feature_columns) {
        size_t count = selection->feature_count;
        selection->feature_columns = array_zeroed(count, sizeof *selection->feature_columns);
        if (!selection->feature_columns) return error_memory(err);
        for (size_t i = 0; i < count; i++) selection->feature_columns[i] = COLUMN_ABSENT;
    }
    if (selection_is_placeholder(selection, feature))
        return error_set(err, -EINVAL, "'%s' is listed twice under %s; keep one", column->name,
                         column->key);
    selection->feature_columns[feature] = index;
    return 0;
}

/* Appends the name of a feature column, or "name[0]" and so on for each item of its lists. */
static int append_feature_names(json_t *out, struct span name, size_t list_length,
                                struct error *err) {
    struct excerpt escaped = excerpt(name);
    const char *text = text_valid(name) ? name.data : escaped.text;
    if (!list_length && json_array_append_new(out, json_string(text)) < 0) return error_memory(err);
    for (size_t i = 0; i < list_length; i++)
        if (json_array_append_new(out, json_sprintf("%s[%zu]", text, i)) < 0)
            return error_memory(err);
    return 0;
}

static int record_feature_names(const struct selection *selection, struct source_features *features,
                                struct error *err) {
    json_decref(features->names);
    features->names = json_array();
    for (size_t i = 0; i < selection->feature_count; i++) {
        size_t field = selection->feature_fields[i];
        struct span name = field == COLUMN_ABSENT ? names_at(features->listed, i)
                                                  : names_at(selection->names, field);
        size_t list_length = selection->list_lengths ? selection->list_lengths[i] : 0;
        TRY(append_feature_names(features->names, name, list_length, err));
    }
    return 0;
}

static int select_from_data_fields(struct selection *selection,
                                   const struct source_request *request, const char *path,
                                   const struct data_fields *data, struct error *err) {
    TRY(select_columns_by_position(selection, request, path, data, err));
    if (request->features->listed)
        TRY(check_listed_features(selection, request, err));
    else
        select_unused_as_features(selection, request, data);
    if (request->unlabelled && !request->features->listed)
        TRY(label_check_absent(request, path, selection->names, err));
    if (!selection->feature_count)
        return error_set(err, -EINVAL,
                         "it has no column left to be a feature; check 'delimiter' and 'label', or "
                         "set format: libsvm if these are rows without features");
    assert(!selection->feature_columns);
    for (size_t i = 0; i < request->column_count; i++)
        if (request->columns[i].is_feature) TRY(match_feature_column(selection, request, i, err));
    selection->width = selection->feature_count;
    /* The first file that has names gives the features theirs. */
    if (!selection->names || request->features->names) return 0;
    return record_feature_names(selection, request->features, err);
}

static int warn_of_absent_column(const struct selection *selection,
                                 const struct source_request *request, const char *path,
                                 struct error *err) {
    size_t field, found;
    struct error cause;
    int rc = names_match(selection->names, request->unused_column, 1, &field, &found, &cause);
    if (rc == -ENOMEM) return error_memory(err);
    if (rc == -ENOENT)
        report_warn_once(request->report, "absent column", "%s: %s", path, cause.message);
    return 0;
}

static int report_found_columns(const struct selection *selection,
                                const struct source_request *request, struct error *err) {
    for (size_t i = 0; i < request->column_count; i++)
        request->found_columns[i] = selection->column_fields[i] != COLUMN_ABSENT;
    return error_set(err, COLUMNS_FOUND, "the columns have been found");
}

int selection_complete(struct selection *selection, const struct source_request *request,
                       const char *path, size_t field_count, const json_t *frame_index_names,
                       struct error *err) {
    size_t max_features = MAX(field_count, selection->feature_count);
    TRY(resize_fields(selection, request->column_count, max_features, err));
    if (request->found_columns) return report_found_columns(selection, request, err);
    if (request->unused_column) TRY(warn_of_absent_column(selection, request, path, err));
    if (!request->features) return 0;
    struct data_fields data;
    int rc = data_fields_list(&data, request->features, path, selection->names, field_count,
                              frame_index_names, err);
    if (rc == 0) rc = select_from_data_fields(selection, request, path, &data, err);
    free(data.items);
    return rc;
}

const struct source_column *selection_whole_column(const struct selection *selection,
                                                   const struct source_request *request,
                                                   size_t field) {
    const struct source_column *column = column_in(selection, request, field);
    return column && column_takes_whole_values(column) ? column : NULL;
}

bool *selection_list_fields(const struct selection *selection, const struct source_request *request,
                            size_t field_count) {
    bool *is_selected = array_zeroed(field_count, sizeof *is_selected);
    for (size_t i = 0; is_selected && i < request->column_count + selection->feature_count; i++)
        if (selection->column_fields[i] != COLUMN_ABSENT)
            is_selected[selection->column_fields[i]] = true;
    return is_selected;
}

int selection_set_list_lengths(struct selection *selection, const struct source_request *request,
                               const size_t *lengths, struct error *err) {
    struct source_features *features = request->features;
    size_t size = selection->feature_count * sizeof *lengths;
    bool is_first = features->list_lengths.size != size;
    if (!is_first) lengths = features->list_lengths.data;
    size_t items = 0;
    for (size_t i = 0; i < selection->feature_count; i++) items += lengths[i];
    if (!items) return 0;
    if (items > MAX_LIST_FEATURES)
        return error_set(
            err, -E2BIG,
            "its lists make more than %d features, the limit; list fewer in 'features'",
            MAX_LIST_FEATURES);

    selection->list_lengths = malloc(size);
    if (!selection->list_lengths) return error_memory(err);
    memcpy(selection->list_lengths, lengths, size);
    selection->width = 0;
    for (size_t i = 0; i < selection->feature_count; i++) selection->width += MAX(lengths[i], 1);
    if (!is_first) return 0;
    features->list_lengths.size = 0;
    TRY(array_append(&features->list_lengths, lengths, size, err));
    return record_feature_names(selection, features, err);
}

void selection_describe(const struct selection *selection, const struct source_request *request,
                        char *out, size_t capacity) {
    for (size_t i = 0; i < request->column_count; i++) {
        const struct source_column *column = &request->columns[i];
        size_t field = selection->column_fields[i];
        if (column->listed) continue;
        if (field == COLUMN_ABSENT) {
            if (selection_partition(selection, i))
                text_append(out, capacity, ", %s from the folder's name", column->key);
            else if (column_is_named(column))
                text_append(out, capacity, ", no %s", column->key);
            continue;
        }
        text_append(out, capacity, ", %s in column %zu", column->key, field + 1);
        if (selection->names && !column_is_named(column))
            text_append(out, capacity, " ('%s')", excerpt(names_at(selection->names, field)).text);
    }
    if (request->features) text_append(out, capacity, ", %zu features", selection->width);
}

void selection_free(struct selection *selection) {
    json_decref(selection->names);
    free(selection->column_fields);
    free(selection->partition_cells);
    free(selection->list_lengths);
    free(selection->feature_columns);
    *selection = (struct selection){0};
}

void selection_start_block(const struct selection *selection, const struct source_request *request,
                           struct source_block *block) {
    assert(block->rows == 0 && block->column_count == request->column_count);
    for (size_t i = 0; i < request->column_count; i++)
        block->columns[i].present =
            selection->column_fields[i] != COLUMN_ABSENT || selection_partition(selection, i);
    block->features.width = selection->width;
    size_t place = 0;
    for (size_t i = 0; selection->feature_columns && i < selection->feature_count; i++) {
        if (selection_is_placeholder(selection, i))
            block->columns[selection->feature_columns[i]].feature_index = place;
        place += selection->list_lengths ? MAX(selection->list_lengths[i], 1) : 1;
    }
}
