#include "source/rows/selection.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const json_t *listed_features(const struct source_request *request) {
    return request->features ? request->features->listed : NULL;
}

bool selection_needs_names(const struct source_request *request) {
    bool named = listed_features(request);
    for (size_t i = 0; i < request->column_count; i++)
        named |= column_is_named(&request->columns[i]);
    return named;
}

/* One array: the columns' places, then the features'. */
static int make_room(struct selection *selection, size_t columns, size_t features,
                     struct error *err) {
    size_t *places = reallocarray(selection->places, columns + features + 1, sizeof *places);
    if (!places) return error_memory(err);
    for (size_t i = 0; !selection->places && i < columns; i++) places[i] = COLUMN_ABSENT;
    selection->places = places;
    selection->features = places + columns;
    return 0;
}

int selection_match(struct selection *selection, const struct source_request *request,
                    json_t *names, size_t *found, struct error *err) {
    const json_t *listed = listed_features(request);
    size_t count = request->column_count;
    selection->feature_count = json_array_size(listed);
    TRY(make_room(selection, count, selection->feature_count, err));
    struct source_column *wanted = array_zeroed(count + selection->feature_count, sizeof *wanted);
    if (!wanted) return error_memory(err);
    memcpy(wanted, request->columns, count * sizeof *wanted);
    for (size_t i = 0; i < selection->feature_count; i++)
        wanted[count + i] =
            (struct source_column){.key = "features", .name = names_at(listed, i).data};
    int rc =
        names_match(names, wanted, count + selection->feature_count, selection->places, found, err);
    free(wanted);
    json_incref(names);
    json_decref(selection->names);
    selection->names = names;
    return rc;
}

/* What pandas, dask and R write beside the data. */
static bool is_index(const json_t *names, size_t place, bool leading, const json_t *index_names) {
    const char *name = names_at(names, place).data;
    for (size_t i = 0; i < json_array_size(index_names); i++)
        if (json_equal(json_array_get(index_names, i), json_array_get(names, place))) return true;
    return (leading && (!*name || fnmatch("Unnamed: *", name, 0) == 0)) ||
           fnmatch("Unnamed: 0*", name, 0) == 0 || fnmatch("__index_level_*__", name, 0) == 0 ||
           strcmp(name, "__null_dask_index__") == 0;
}

static int explain_other_names(const struct source_features *features, const json_t *own,
                               struct error *err) {
    struct excerpt first = options_show(features->first_names);
    return error_set(err, -EINVAL,
                     "its columns %s are not those of %s, %s; give every part the same ones, or "
                     "move away the file that is not data",
                     options_show(own).text, features->first_path, first.text);
}

/* Puts the places in order into that of the first file's names. */
static int follow_first_file(const struct source_request *request, const json_t *own, size_t *order,
                             size_t *count, struct error *err) {
    const struct source_features *features = request->features;
    size_t size = json_array_size(features->first_names), found;
    if (json_equal(own, features->first_names)) return 0;
    /* Listed features are found by name, so other columns may come and go. */
    if (!features->listed && (*count != size || !names_within(own, features->first_names)))
        return explain_other_names(features, own, err);
    if (features->listed) size = MIN(size, 2);
    struct source_column *wanted = array_zeroed(size, sizeof *wanted);
    size_t *places = array_zeroed(size, sizeof *places);
    int rc = wanted && places ? 0 : error_memory(err);
    for (size_t i = 0; !rc && i < size; i++)
        wanted[i] = (struct source_column){.key = "features",
                                           .name = names_at(features->first_names, i).data,
                                           .optional = features->listed};
    if (!rc && (rc = names_match(own, wanted, size, places, &found, err)) < 0 && rc != -ENOMEM)
        rc = explain_other_names(features, own, err);
    for (size_t i = 0; !rc && i < size; i++)
        places[i] = places[i] == COLUMN_ABSENT ? COLUMN_ABSENT : order[places[i]];
    if (!rc) memcpy(order, places, (*count = MIN(size, *count)) * sizeof *order);
    free(wanted);
    free(places);
    return rc;
}

/* Lists the places of the data columns, and updates *count to their number. */
static int order_columns(const struct selection *selection, const struct source_request *request,
                         const char *path, const json_t *index_names, size_t *order, size_t *count,
                         struct error *err) {
    struct source_features *features = request->features;
    size_t all = *count;
    *count = 0;
    for (size_t place = 0; place < all; place++)
        if (!selection->names || !is_index(selection->names, place, !*count, index_names))
            order[(*count)++] = place;
    if (!selection->names) return 0;
    json_t *own = json_array();
    int rc = 0;
    for (size_t i = 0; !rc && i < *count; i++)
        if (json_array_append(own, json_array_get(selection->names, order[i])) < 0)
            rc = error_memory(err);
    if (!features->named_files++) {
        features->first_names = json_incref(own);
        features->first_path = path;
    }
    if (!rc) rc = follow_first_file(request, own, order, count, err);
    json_decref(own);
    return rc;
}

static const struct source_column *column_at(const struct selection *selection,
                                             const struct source_request *request, size_t place) {
    for (size_t i = 0; i < request->column_count; i++)
        if (selection->places[i] == place) return &request->columns[i];
    return NULL;
}

/* Else the column that is called the label would leak into the features. */
static int check_label_place(const json_t *names, size_t place, struct error *err) {
    static const struct source_column namesake = {"label", "label", .optional = true};
    size_t named, found;
    TRY(names_match(names, &namesake, 1, &named, &found, err));
    if (!found || named == place) return 0;
    return error_set(err, -EINVAL,
                     "the label is by default the first column, '%s', but column %zu is named "
                     "'%s'; name the right one in the key 'label'",
                     excerpt(names_at(names, place)).text, named + 1,
                     excerpt(names_at(names, named)).text);
}

static int place_by_order(struct selection *selection, const struct source_request *request,
                          const size_t *order, size_t count, struct error *err) {
    for (size_t i = 0; i < request->column_count; i++) {
        const struct source_column *column = &request->columns[i], *other;
        if (column_is_named(column) || !column->position) continue;
        if (column->position > count || order[column->position - 1] == COLUMN_ABSENT)
            return error_set(err, -EINVAL,
                             "it has no column %zu to be the %s; name that in the key '%s'",
                             column->position, column->key, column->key);
        if ((other = column_at(selection, request, order[column->position - 1])))
            return error_set(
                err, -EINVAL,
                "column %zu would be both the %s and the %s; name the first in the key '%s'",
                column->position, column->key, other->key, column->key);
        selection->places[i] = order[column->position - 1];
        if (column->role == ROLE_LABEL && selection->names)
            TRY(check_label_place(selection->names, selection->places[i], err));
    }
    for (size_t i = 0; i < selection->feature_count; i++) {
        const struct source_column *column = column_at(selection, request, selection->features[i]);
        if (column)
            return error_set(err, -EINVAL,
                             "the feature '%s' is also the %s; leave it out of 'features', or "
                             "change the key '%s'",
                             names_at(selection->names, selection->features[i]).data, column->key,
                             column->key);
    }
    for (size_t i = 0; !request->features->listed && i < count; i++)
        if (!column_at(selection, request, order[i]))
            selection->features[selection->feature_count++] = order[i];
    if (selection->feature_count) return 0;
    return error_set(err, -EINVAL,
                     "it has no column left to be a feature; check 'delimiter' and 'label', or set "
                     "format: libsvm if these are rows without features");
}

static int learn_feature_names(const struct selection *selection, struct source_features *features,
                               struct error *err) {
    if (!selection->names || features->names) return 0;
    features->names = json_array();
    for (size_t i = 0; i < selection->feature_count; i++) {
        struct span name = names_at(selection->names, selection->features[i]);
        if (json_array_append_new(features->names,
                                  json_string(text_valid(name) ? name.data : excerpt(name).text)) <
            0)
            return error_memory(err);
    }
    return 0;
}

int selection_settle(struct selection *selection, const struct source_request *request,
                     const char *path, size_t count, const json_t *index_names, struct error *err) {
    TRY(make_room(selection, request->column_count, MAX(count, selection->feature_count), err));
    if (!request->features) return 0;
    size_t *order = array_zeroed(count, sizeof *order);
    int rc = order ? order_columns(selection, request, path, index_names, order, &count, err)
                   : error_memory(err);
    if (!rc) rc = place_by_order(selection, request, order, count, err);
    free(order);
    return rc < 0 ? rc : learn_feature_names(selection, request->features, err);
}

int selection_from_key(struct selection *selection, const struct source_request *request,
                       struct error *err) {
    json_t *listed;
    size_t found;
    TRY(source_expand_names(request->settings->columns, &listed, err));
    int rc = selection_match(selection, request, listed, &found, err);
    if (rc < 0) error_prefix(err, "in the key 'columns', ");
    json_decref(listed);
    return rc;
}

void selection_describe(const struct selection *selection, const struct source_request *request,
                        char *out, size_t capacity) {
    for (size_t i = 0; i < request->column_count; i++) {
        const struct source_column *column = &request->columns[i];
        size_t place = selection->places[i];
        if (column->listed) continue;
        if (place == COLUMN_ABSENT) {
            if (column_is_named(column)) text_append(out, capacity, ", no %s", column->key);
            continue;
        }
        text_append(out, capacity, ", %s in column %zu", column->key, place + 1);
        if (selection->names && !column_is_named(column))
            text_append(out, capacity, " ('%s')", excerpt(names_at(selection->names, place)).text);
    }
    if (request->features) text_append(out, capacity, ", %zu features", selection->feature_count);
}

void selection_free(struct selection *selection) {
    json_decref(selection->names);
    free(selection->places);
    *selection = (struct selection){0};
}

void selection_start_block(const struct selection *selection, const struct source_request *request,
                           struct source_block *block) {
    for (size_t i = 0; i < request->column_count; i++)
        block->columns[i].present = selection->places[i] != COLUMN_ABSENT;
    block->features.width = selection->feature_count;
}

int selection_explain_feature(const struct selection *selection, size_t place,
                              const struct cell *cell, struct error *err) {
    char where[192];
    snprintf(where, sizeof where, "column %zu", place + 1);
    if (selection->names)
        text_append(where, sizeof where, " ('%s')",
                    excerpt(names_at(selection->names, place)).text);
    return block_explain_feature(cell, where, err);
}
