/* nested: writes Arrow values of any depth as JSON. A struct or a map becomes an object, and a
 * string of the extension type arrow.json becomes the value that it spells. Once a struct
 * arrow_nested is built, any thread may use it. */
#pragma once
#include "source/formats/arrow/columns.h"

enum arrow_nesting {
    NESTING_NONE, /* a value that becomes a cell */
    NESTING_JSON, /* the same, but its text is JSON already */
    NESTING_LIST,
    NESTING_STRUCT,
    NESTING_MAP,        /* its one child is a struct of a key and a value */
    NESTING_DICTIONARY, /* its one child is the dictionary, whose values are nested */
};

/* How to write the values of one field. */
struct arrow_nested {
    enum arrow_nesting nesting;
    struct arrow_column column; /* how to find its values, its lists or its indexes */
    char *name;
    struct arrow_nested *children;
    size_t child_count;
};

/* Whether a field's values hold others. */
bool arrow_is_nested(const struct ArrowSchema *schema);

/* -ENOTSUP if there is a type within the field that cannot be written. The schema need not outlive
 * the result. Call arrow_nested_free even after a failure. */
int arrow_nested_init(struct arrow_nested *nested, const struct ArrowSchema *schema,
                      struct error *err);
void arrow_nested_free(struct arrow_nested *nested);

/* arrow_column_indexes_valid at every depth. */
bool arrow_nested_indexes_valid(const struct arrow_nested *nested, const struct ArrowArray *array);

/* Appends one row's value to out. -EINVAL means that the row is bad. */
int arrow_nested_write(const struct arrow_nested *nested, const struct ArrowArray *array,
                       int64_t row, struct array *out, struct error *err);
