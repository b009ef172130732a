#include "source/rows/names.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

enum { NAMES_SHOWN = 50 };

static void drop_type_suffix(struct span *name) {
    static const char *const suffixes[] = {":token", ":token_seq", ":float", ":float_seq"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t size = strlen(suffixes[i]);
        if (name->size > size && memcmp(name->data + name->size - size, suffixes[i], size) == 0)
            name->size -= size;
    }
}

/* A new string with the name in the form in which names are compared. NULL if out of memory. */
static json_t *normalise(struct span name) {
    if (!text_valid(name)) return json_string(excerpt(name).text);
    uint8_t *folded;
    ptrdiff_t size =
        utf8proc_map((const uint8_t *)name.data, (ptrdiff_t)name.size, &folded,
                     UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    if (size < 0) return NULL;
    struct span bare = span_trim((struct span){(const char *)folded, (size_t)size});
    drop_type_suffix(&bare);
    json_t *result = json_stringn(bare.data, bare.size);
    free(folded);
    return result;
}

/* False if out of memory. Jansson's functions fail on NULL, so only the last result is checked. */
static bool add_to_lookup(json_t *lookup, struct span name, size_t index) {
    json_t *normal = normalise(name);
    const char *key = json_string_value(normal);
    if (!json_object_get(lookup, key)) json_object_set_new(lookup, key, json_array());
    int rc = json_array_append_new(json_object_get(lookup, key), json_integer((json_int_t)index));
    json_decref(normal);
    return rc == 0;
}

/* A new object that maps each normalised name to the array of its indexes in names. NULL if out of
 * memory. */
static json_t *build_lookup(const json_t *names) {
    json_t *lookup = json_object();
    if (!lookup) return NULL;
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (!add_to_lookup(lookup, names_at(names, i), i)) {
            json_decref(lookup);
            return NULL;
        }
    }
    return lookup;
}

/* The array of indexes at which a name occurs, or NULL. */
static const json_t *look_up(const json_t *lookup, struct span name) {
    json_t *normal = normalise(name);
    const json_t *indexes = json_object_get(lookup, json_string_value(normal));
    json_decref(normal);
    return indexes;
}

bool names_within(const json_t *subset, const json_t *all) {
    json_t *lookup = build_lookup(all);
    bool within = true;
    for (size_t i = 0; within && i < json_array_size(subset); i++)
        within = look_up(lookup, names_at(subset, i)) != NULL;
    json_decref(lookup);
    return within;
}

static int explain_missing(const json_t *names, const struct source_column *column,
                           const char *const *spellings, struct error *err) {
    assert(spellings);
    char tried[200] = "";
    for (size_t i = 0; spellings[i]; i++)
        text_append(tried, sizeof tried, "%s'%s'", i ? " or " : "", spellings[i]);
    char present[400] = "";
    for (size_t i = 0; i < json_array_size(names) && i < NAMES_SHOWN; i++)
        text_append(present, sizeof present, "%s%s", i ? ", " : "", names_at(names, i).data);
    return error_set(
        err, -ENOENT,
        "no column is named %s (there are: %s); name the right one in the key '%s'%s%s", tried,
        present, column->key, column->remedy ? ", or " : "", column->remedy ? column->remedy : "");
}

/* Sets *index to the column's first match in names, or to COLUMN_ABSENT, even when it fails. */
static int find_column(const json_t *names, const json_t *lookup,
                       const struct source_column *column, size_t *index, struct error *err) {
    *index = COLUMN_ABSENT;
    if (!column_is_named(column)) return 0;
    const char *const given[] = {column->name, NULL};
    const char *const *spellings = column->name ? given : column->usual_names;
    for (const char *const *spelling = spellings; *spelling; spelling++) {
        const json_t *matches = look_up(lookup, span_of(*spelling));
        for (size_t i = 0; i < json_array_size(matches); i++) {
            size_t match = (size_t)json_integer_value(json_array_get(matches, i));
            if (*index != COLUMN_ABSENT)
                return error_set(err, -EINVAL,
                                 "columns %zu ('%s') and %zu ('%s') could both be the %s; rename "
                                 "one, or choose with the key '%s'",
                                 *index + 1, names_at(names, *index).data, match + 1,
                                 names_at(names, match).data, column->key, column->key);
            *index = match;
        }
    }
    if (*index != COLUMN_ABSENT || column->optional) return 0;
    return explain_missing(names, column, spellings, err);
}

int names_match(const json_t *names, const struct source_column *columns, size_t count,
                size_t *indexes, size_t *found, struct error *err) {
    json_t *lookup = build_lookup(names);
    if (!lookup) return error_memory(err);
    int first_rc = 0;
    *found = 0;
    for (size_t i = 0; i < count; i++) {
        struct error column_err;
        int rc = find_column(names, lookup, &columns[i], &indexes[i], &column_err);
        if (indexes[i] != COLUMN_ABSENT) *found += 1;
        if (rc < 0 && first_rc == 0) {
            first_rc = rc;
            *err = column_err;
        }
    }
    json_decref(lookup);
    return first_rc;
}
