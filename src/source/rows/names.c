#include "source/rows/names.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

static void drop_type_suffix(struct span *name) {
    static const char *const suffixes[] = {":token", ":token_seq", ":float", ":float_seq"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t size = strlen(suffixes[i]);
        if (name->size > size && memcmp(name->data + name->size - size, suffixes[i], size) == 0)
            name->size -= size;
    }
}

/* A name in the form in which names are compared. NULL if out of memory. */
static json_t *fold(struct span name) {
    if (!text_valid(name)) return json_string(excerpt(name).text);
    uint8_t *folded;
    ptrdiff_t size =
        utf8proc_map((const uint8_t *)name.data, (ptrdiff_t)name.size, &folded,
                     UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    if (size < 0) return NULL;
    name = span_trim((struct span){(const char *)folded, (size_t)size});
    drop_type_suffix(&name);
    json_t *result = json_stringn(name.data, name.size);
    free(folded);
    return result;
}

/* From each folded name to the list of its places. NULL if out of memory. */
static json_t *index_names(const json_t *names) {
    json_t *index = json_object();
    for (size_t i = 0; index && i < json_array_size(names); i++) {
        json_t *folded = fold(names_at(names, i));
        const char *key = json_string_value(folded);
        if (!json_object_get(index, key)) json_object_set_new(index, key, json_array());
        if (json_array_append_new(json_object_get(index, key), json_integer((json_int_t)i)) < 0) {
            json_decref(index);
            index = NULL;
        }
        json_decref(folded);
    }
    return index;
}

static const json_t *places_of(const json_t *index, struct span name) {
    json_t *folded = fold(name);
    const json_t *places = json_object_get(index, json_string_value(folded));
    json_decref(folded);
    return places;
}

bool names_within(const json_t *some, const json_t *all) {
    json_t *index = index_names(all);
    size_t shared = 0;
    while (shared < json_array_size(some) && places_of(index, names_at(some, shared))) shared++;
    json_decref(index);
    return shared == json_array_size(some);
}

static int find(const json_t *names, const json_t *index, const struct source_column *column,
                size_t *place, struct error *err) {
    const char *const given[] = {column->name, NULL};
    for (const char *const *spelling = column->usual_names && !column->name ? column->usual_names
                                                                            : given;
         *spelling; spelling++) {
        const json_t *places = places_of(index, span_of(*spelling));
        for (size_t i = 0; i < json_array_size(places); i++) {
            size_t here = (size_t)json_integer_value(json_array_get(places, i));
            if (*place != COLUMN_ABSENT)
                return error_set(err, -EINVAL,
                                 "columns %zu ('%s') and %zu ('%s') could both be the %s; rename "
                                 "one, or choose with the key '%s'",
                                 *place + 1, names_at(names, *place).data, here + 1,
                                 names_at(names, here).data, column->key, column->key);
            *place = here;
        }
    }
    return 0;
}

static int explain_missing(const json_t *names, const struct source_column *column,
                           struct error *err) {
    char tried[200] = "", present[400] = "";
    if (column->name) text_append(tried, sizeof tried, "'%s'", column->name);
    for (size_t i = 0; !column->name && column->usual_names[i]; i++)
        text_append(tried, sizeof tried, "%s'%s'", i ? " or " : "", column->usual_names[i]);
    for (size_t i = 0; i < json_array_size(names) && i < 50; i++)
        text_append(present, sizeof present, "%s%s", i ? ", " : "", names_at(names, i).data);
    return error_set(
        err, -ENOENT,
        "no column is named %s (there are: %s); name the right one in the key '%s'%s%s", tried,
        present, column->key, column->remedy ? ", or " : "", column->remedy ? column->remedy : "");
}

int names_match(const json_t *names, const struct source_column *columns, size_t count,
                size_t *places, size_t *found, struct error *err) {
    json_t *index = index_names(names);
    if (!index) return error_memory(err);
    int rc = 0;
    *found = 0;
    for (size_t i = 0; i < count; i++) {
        struct error fault;
        places[i] = COLUMN_ABSENT;
        int step = find(names, index, &columns[i], &places[i], &fault);
        *found += places[i] != COLUMN_ABSENT;
        if (!step && places[i] == COLUMN_ABSENT && !columns[i].optional &&
            column_is_named(&columns[i]))
            step = explain_missing(names, &columns[i], &fault);
        if (step < 0 && !rc) {
            rc = step;
            *err = fault;
        }
    }
    json_decref(index);
    return rc;
}
