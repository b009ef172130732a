#include "kinds/kind.h"

#include <string.h>

/* One row for each kind. kinds/NAME/config.c defines NAME_kind. */
#define KINDS(ROW) ROW(interactions) ROW(triples) ROW(clicks) ROW(pairs) ROW(table) ROW(tokens)

#define DECLARE(name) extern const struct kind name##_kind;
#define LIST(name) &name##_kind,

KINDS(DECLARE)

const struct kind *const kind_table[] = {KINDS(LIST) NULL};

int kind_find(const char *name, const struct kind **kind, struct error *err) {
    struct nearest nearest = {.word = name};
    for (size_t i = 0; kind_table[i]; i++) {
        if (strcmp(name, kind_table[i]->name) == 0) {
            *kind = kind_table[i];
            return 0;
        }
        nearest_offer(&nearest, kind_table[i]->name);
    }
    return error_set(err, -EINVAL, "unknown kind '%s'; the nearest is '%s'",
                     excerpt(span_of(name)).text, nearest.best);
}

bool kind_names_include(const char *const *names, const char *name) {
    for (; names && *names; names++)
        if (strcmp(name, *names) == 0) return true;
    return false;
}
