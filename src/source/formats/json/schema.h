/* schema: the fields of a JSON file, and which of them are wanted.
 *
 * Records need not have the same keys, so the fields are those of the first records, in order of
 * first appearance. A field that the config names is added even if those records lack it, provided
 * that its values may be missing. The members of nested objects are fields named like "a.b".
 *
 * A schema is built while its file is started. After that any thread may read it. */
#pragma once
#include <stdatomic.h>

#include "source/formats/json/parser.h"
#include "source/formats/reader.h"
#include "source/rows/selection.h"

/* A key, or a path of keys, that records may have. */
struct json_member {
    int64_t parent;             /* the number of the member that holds it, or MEMBER_ROOT */
    size_t key_start, key_size; /* of its own key, the end of its path, among the bytes of paths */
    size_t field;   /* its number in the selection, or COLUMN_ABSENT if it only holds members */
    bool has_value; /* one of the first records has a value here that is no object or null, or the
                       column that names it takes objects */
    bool has_members;
    bool is_wanted;   /* its value is selected */
    bool is_whole;    /* its column takes whole values */
    bool is_optional; /* its column is, so no record need have it */
    /* It is an optional column that the first records lack, so no later one may have it. */
    bool is_refused;
    bool has_wanted_members;
    atomic_bool was_seen; /* some record has had this key; parsing sets this */
};

/* All zeros is an empty schema. */
struct json_schema {
    struct strtab paths;     /* of the members, by number */
    struct array members;    /* struct json_member */
    struct name_index index; /* of the paths, for keys that are spelt in another case */
    struct selection selection;
    size_t field_count;
    bool wants_all;       /* every field is a feature, so none may be passed over */
    bool has_objects;     /* within its records */
    bool has_plain_value; /* an outermost member is neither an object nor a list */
    struct array path;    /* scratch, while the schema is built */
};

static inline struct json_member *json_schema_member(const struct json_schema *schema,
                                                     size_t number) {
    return (struct json_member *)schema->members.data + number;
}

/* Adds the members of one of the first records. -EINVAL means that it is not valid JSON. */
int json_schema_add_record(struct json_schema *schema, json_parser_t *parser, struct span record,
                           struct error *err);

/* Chooses the fields that the reader's request wants. */
int json_schema_select(struct json_schema *schema, const struct reader *reader, struct error *err);

/* Sets *number to the member that has this parent and key, or to MEMBER_SKIP if there is none. The
 * two arrays are scratch memory of the caller's. */
int json_schema_find(const struct json_schema *schema, int64_t parent, struct span key,
                     struct array scratch[2], int64_t *number, struct error *err);

/* Tells the survey which of the wanted fields the file turned out to have. */
void json_schema_report_fields(const struct json_schema *schema, const struct reader *reader);

void json_schema_free(struct json_schema *schema);

/* json_parser_walk with its outcome as an error. A visitor that stops must have filled err. */
int json_walk(json_parser_t *parser, struct span record, const struct json_visitor *visitor,
              struct error *err);
