#include "source/names.h"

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

json_t *names_fold(struct span name) {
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

static const char *name_at(const json_t *names, size_t place) {
    return json_string_value(json_array_get(names, place));
}

static int find(const json_t *names, const struct source_column *column, size_t *place,
                struct error *err) {
    const char *const given[] = {column->name, NULL};
    for (const char *const *spelling = column->name ? given : column->usual_names; *spelling;
         spelling++) {
        json_t *wanted = names_fold(span_of(*spelling));
        if (!wanted) return error_memory(err);
        size_t second = COLUMN_ABSENT;
        for (size_t i = 0; i < json_array_size(names); i++) {
            if (i == *place || !json_equal(wanted, json_array_get(names, i))) continue;
            *(*place == COLUMN_ABSENT ? place : &second) = i;
        }
        json_decref(wanted);
        if (second != COLUMN_ABSENT)
            return error_set(err, -EINVAL,
                             "columns %zu ('%s') and %zu ('%s') could both be the %s; rename one, "
                             "or choose with the key '%s'",
                             *place + 1, name_at(names, *place), second + 1, name_at(names, second),
                             column->key, column->key);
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
        text_append(present, sizeof present, "%s%s", i ? ", " : "", name_at(names, i));
    return error_set(
        err, -ENOENT,
        "no column is named %s (there are: %s); name the right one in the key '%s'%s%s", tried,
        present, column->key, column->remedy ? ", or " : "", column->remedy ? column->remedy : "");
}

int names_match(const json_t *names, const struct source_column *columns, size_t count,
                size_t *places, size_t *found, struct error *err) {
    int rc = 0;
    *found = 0;
    for (size_t i = 0; i < count; i++) {
        struct error fault;
        places[i] = COLUMN_ABSENT;
        int step = find(names, &columns[i], &places[i], &fault);
        *found += places[i] != COLUMN_ABSENT;
        if (!step && places[i] == COLUMN_ABSENT && !columns[i].optional)
            step = explain_missing(names, &columns[i], &fault);
        if (step < 0 && (!rc || step == -ENOMEM)) {
            rc = step;
            *err = fault;
        }
    }
    return rc;
}
