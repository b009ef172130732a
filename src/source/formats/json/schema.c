#include "source/formats/json/schema.h"

#include <stdlib.h>
#include <string.h>

#include "source/formats/json/scan.h"
#include "source/rows/survey.h"

/* A path repeats the keys above it, so without a limit the paths could far outgrow the file. */
enum { MAX_PATH_BYTES = 1024 };

int json_walk(json_parser_t *parser, struct span record, const struct json_visitor *visitor,
              struct error *err) {
    TRY(json_check_depth((char *)record.data, record.size, err));
    const char *cause;
    switch (json_parser_walk(parser, record.data, record.size, visitor, &cause)) {
    case JSON_WALKED: return 0;
    case JSON_STOPPED: return err->code;
    case JSON_NO_MEMORY: return error_memory(err);
    default:
        return error_set(err, -EINVAL,
                         "this record is not valid JSON: %s; write one object on each line, or one "
                         "array of objects",
                         cause);
    }
}

/* Writes the path of a key to out. Returns 1, or 0 if it would be too long. */
static int join_path(const struct json_schema *schema, int64_t parent, struct span key,
                     struct array *out, struct error *err) {
    out->size = 0;
    if (parent != MEMBER_ROOT) {
        struct span above = strtab_get(&schema->paths, (size_t)parent);
        TRY(array_append(out, above.data, above.size, err));
        TRY(array_append(out, ".", 1, err));
    }
    if (out->size + key.size > MAX_PATH_BYTES) return 0;
    TRY(array_append(out, key.data, key.size, err));
    return 1;
}

/* Finds or adds a member. *number is MEMBER_SKIP if its path is too long. */
static int add_member(struct json_schema *schema, int64_t parent, struct span key, int64_t *number,
                      struct error *err) {
    *number = MEMBER_SKIP;
    int fits = join_path(schema, parent, key, &schema->path, err);
    if (fits <= 0) return fits;
    size_t known = schema->paths.count;
    uint32_t found;
    TRY(strtab_intern_one(&schema->paths, (struct span){schema->path.data, schema->path.size},
                          &found, err));
    *number = found;
    if (parent != MEMBER_ROOT) json_schema_member(schema, (size_t)parent)->has_members = true;
    if (found < known) return 0;
    struct json_member member = {.parent = parent,
                                 .key_start = schema->paths.bytes.size - key.size,
                                 .key_size = key.size,
                                 .field = COLUMN_ABSENT};
    return array_append(&schema->members, &member, sizeof member, err);
}

struct collecting {
    struct json_schema *schema;
    struct error *err;
};

static int64_t collect_member(void *context, int64_t parent, const char *key, size_t size,
                              bool is_object) {
    struct collecting *collecting = context;
    int64_t number;
    if (add_member(collecting->schema, parent, (struct span){key, size}, &number, collecting->err) <
        0)
        return MEMBER_STOP;
    collecting->schema->has_objects |= is_object;
    if (number >= 0 && is_object)
        json_schema_member(collecting->schema, (size_t)number)->has_members = true;
    return number;
}

static bool collect_value(void *context, int64_t number, const struct json_token *token) {
    struct json_schema *schema = ((struct collecting *)context)->schema;
    struct json_member *member = json_schema_member(schema, (size_t)number);
    bool is_null =
        token->type == TOKEN_WORD && span_spells((struct span){token->data, token->size}, "null");
    member->has_value |= !is_null;
    if (member->parent == MEMBER_ROOT && !token->is_item && token->type != TOKEN_LIST)
        schema->has_plain_value = true;
    return true;
}

int json_schema_add_record(struct json_schema *schema, json_parser_t *parser, struct span record,
                           struct error *err) {
    struct collecting collecting = {.schema = schema, .err = err};
    const struct json_visitor visitor = {&collecting, collect_member, collect_value, NULL};
    return json_walk(parser, record, &visitor, err);
}

static bool is_field(const struct json_member *member) {
    return (member->has_value || !member->has_members) && !member->is_refused;
}

/* A new array with the paths of all members, or of the fields alone. NULL if out of memory. */
static json_t *list_paths(const struct json_schema *schema, bool only_fields) {
    json_t *paths = json_array();
    for (size_t i = 0; i < schema->paths.count; i++) {
        if (only_fields && !is_field(json_schema_member(schema, i))) continue;
        struct span path = strtab_get(&schema->paths, i);
        if (json_array_append_new(paths, json_stringn_nocheck(path.data, path.size)) < 0) {
            json_decref(paths);
            return NULL;
        }
    }
    return paths;
}

static int index_paths(struct json_schema *schema, struct error *err) {
    name_index_free(&schema->index);
    json_t *paths = list_paths(schema, false);
    int rc = paths ? name_index_init(&schema->index, paths, err) : error_memory(err);
    json_decref(paths);
    return rc;
}

/* Adds a field, and the objects around it, unless the first records or the partitions have it. */
static int assume_field(struct json_schema *schema, const struct name_index *partitions,
                        struct span name, struct error *err) {
    size_t in_records, in_partitions;
    TRY(name_index_find(&schema->index, name, &schema->path, &in_records, err));
    TRY(name_index_find(partitions, name, &schema->path, &in_partitions, err));
    if (in_records != COLUMN_ABSENT || in_partitions != COLUMN_ABSENT) return 0;
    int64_t number = MEMBER_ROOT;
    do {
        TRY(add_member(schema, number, span_take(&name, "."), &number, err));
    } while (name.size && number != MEMBER_SKIP);
    return 0;
}

/* The member that a column names, or NULL if the first records lack it. */
static int find_member(struct json_schema *schema, const struct source_column *column,
                       struct json_member **member, struct error *err) {
    const char *const given[] = {column->name, NULL};
    const char *const *spelling = column->name ? given : column->usual_names;
    size_t number = COLUMN_ABSENT;
    for (; spelling && *spelling && number == COLUMN_ABSENT; spelling++)
        TRY(name_index_find(&schema->index, span_of(*spelling), &schema->path, &number, err));
    *member = number == COLUMN_ABSENT ? NULL : json_schema_member(schema, number);
    return 0;
}

/* An object is usually no field, as only its members are. */
static int make_objects_fields(struct json_schema *schema, const struct source_request *request,
                               struct error *err) {
    for (size_t i = 0; i < request->column_count; i++) {
        if (request->columns[i].type != COLUMN_JSON && !request->found_columns) continue;
        struct json_member *member;
        TRY(find_member(schema, &request->columns[i], &member, err));
        if (member) member->has_value = true;
    }
    return 0;
}

static int add_late_member(struct json_schema *schema, const char *name, bool is_refused,
                           struct error *err) {
    const struct name_index no_partitions = {0};
    TRY(assume_field(schema, &no_partitions, span_of(name), err));
    TRY(index_paths(schema, err));
    struct json_member *member;
    TRY(find_member(schema, &(struct source_column){.name = name}, &member, err));
    if (member) member->is_refused = is_refused;
    return 0;
}

/* Adds members for each optional column of whole values that the first records lack. JSON may be
 * missing in any row, so it can start late, under its first name. Any other late start is refused.
 */
static int expect_late_columns(struct json_schema *schema, const struct source_request *request,
                               struct error *err) {
    for (size_t i = 0; i < request->column_count; i++) {
        const struct source_column *column = &request->columns[i];
        if (!column->optional || !column_takes_whole_values(column)) continue;
        struct json_member *member;
        TRY(find_member(schema, column, &member, err));
        const char *const given[] = {column->name, NULL};
        const char *const *names = column->name ? given : column->usual_names;
        for (size_t j = 0; !member && names && names[j]; j++)
            TRY(add_late_member(schema, names[j], column->type != COLUMN_JSON || j > 0, err));
    }
    return 0;
}

/* Writers such as Spark leave out the keys of missing values, so a rare field may come late. */
static int assume_named_fields(struct json_schema *schema, const struct source_request *request,
                               struct error *err) {
    const struct source_features *features = request->features;
    const json_t *feature_names = NULL;
    if (features) feature_names = features->listed ? features->listed : features->first_names;
    struct name_index partitions;
    int rc = name_index_init(&partitions, request->partitions.names, err);
    for (size_t i = 0; !rc && i < request->column_count; i++) {
        const struct source_column *column = &request->columns[i];
        if (column->name && (column->type == COLUMN_TEXT || column->type == COLUMN_MEASURE))
            rc = assume_field(schema, &partitions, span_of(column->name), err);
    }
    for (size_t i = 0; !rc && i < json_array_size(feature_names); i++)
        rc = assume_field(schema, &partitions, names_at(feature_names, i), err);
    name_index_free(&partitions);
    return rc;
}

static int select_fields(struct json_schema *schema, const struct reader *reader,
                         struct error *err) {
    json_t *names = list_paths(schema, true);
    if (!names) return error_memory(err);
    schema->field_count = json_array_size(names);
    size_t found;
    int rc = selection_match(&schema->selection, reader->request, names, &found, err);
    json_decref(names);
    TRY(rc);
    return selection_complete(&schema->selection, reader->request, reader->file->path,
                              schema->field_count, NULL, err);
}

static int mark_wanted(struct json_schema *schema, const struct source_request *request,
                       struct error *err) {
    bool *is_selected = selection_list_fields(&schema->selection, request, schema->field_count);
    if (!is_selected) return error_memory(err);
    size_t field = 0;
    for (size_t i = 0; i < schema->paths.count; i++) {
        struct json_member *member = json_schema_member(schema, i);
        if (!is_field(member)) continue;
        member->field = field++;
        member->is_wanted = is_selected[member->field];
        const struct source_column *whole_column =
            selection_whole_column(&schema->selection, request, member->field);
        member->is_whole = whole_column != NULL;
        member->is_optional = whole_column && whole_column->optional;
        /* A key such as "a.b" and the member b of a have one path, so go by that. */
        struct span path = strtab_get(&schema->paths, i);
        for (size_t size = 0; member->is_wanted && size < path.size; size++) {
            if (path.data[size] != '.') continue;
            uint32_t above = strtab_find_one(&schema->paths, (struct span){path.data, size});
            if (above != STRTAB_ABSENT)
                json_schema_member(schema, above)->has_wanted_members = true;
        }
    }
    free(is_selected);
    return 0;
}

int json_schema_select(struct json_schema *schema, const struct reader *reader, struct error *err) {
    const struct source_request *request = reader->request;
    schema->wants_all = request->features && !request->features->listed;
    TRY(index_paths(schema, err));
    TRY(make_objects_fields(schema, request, err));
    if (request->found_columns) return select_fields(schema, reader, err);
    TRY(expect_late_columns(schema, request, err));
    size_t known = schema->paths.count;
    TRY(assume_named_fields(schema, request, err));
    if (schema->paths.count > known) TRY(index_paths(schema, err));
    TRY(select_fields(schema, reader, err));
    return mark_wanted(schema, request, err);
}

int json_schema_find(const struct json_schema *schema, int64_t parent, struct span key,
                     struct array scratch[2], int64_t *number, struct error *err) {
    *number = MEMBER_SKIP;
    int fits = join_path(schema, parent, key, &scratch[0], err);
    if (fits <= 0) return fits;
    struct span path = {scratch[0].data, scratch[0].size};
    size_t found = strtab_find_one(&schema->paths, path);
    if (found == STRTAB_ABSENT)
        TRY(name_index_find(&schema->index, path, &scratch[1], &found, err));
    if (found != COLUMN_ABSENT) *number = (int64_t)found;
    return 0;
}

void json_schema_report_fields(const struct json_schema *schema, const struct reader *reader) {
    const struct source_request *request = reader->request;
    if (!request->survey || schema->wants_all) return;
    for (size_t i = 0; i < schema->paths.count; i++) {
        struct json_member *member = json_schema_member(schema, i);
        if (member->is_wanted && !member->is_optional)
            survey_add_field(request->survey, names_at(schema->selection.names, member->field),
                             atomic_load(&member->was_seen), reader->file->path);
    }
}

void json_schema_free(struct json_schema *schema) {
    strtab_free(&schema->paths);
    array_free(&schema->members);
    name_index_free(&schema->index);
    selection_free(&schema->selection);
    array_free(&schema->path);
}
