/* options: tables that give each setting and stream option its type, bounds and default, and the
 * code that reads values into a struct by such a table. One table drives parsing, messages and
 * help.
 *
 * Values arrive as JSON values, typed or as text: 4 and "4" are the same. So the same table checks
 * YAML, command lines and requests. There is no global state. */
#pragma once
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* Beside each type: its C field; then what the field holds if there is no value and no default. */
enum option_type {
    OPTION_BOOL,     /* bool; false */
    OPTION_INT,      /* int64_t; OPTION_UNSET */
    OPTION_SIZE,     /* int64_t bytes, from "64K", "512M" or "1G"; OPTION_UNSET */
    OPTION_DURATION, /* int64_t ms, from seconds or "500ms", "2m", "48h"; OPTION_UNSET */
    OPTION_MODE,     /* int64_t permission bits, from "0660"; OPTION_UNSET */
    OPTION_FRACTION, /* int64_t, in the units of fraction.h; OPTION_UNSET */
    OPTION_CHOICE,   /* int64_t, an index into words; OPTION_UNSET */
    OPTION_NUMBER,   /* double; NaN */
    OPTION_TEXT,     /* const char *, never empty; NULL */
    OPTION_LIST,     /* const json_t *, an array of strings, from one string or a list; NULL */
    OPTION_SIZES,    /* const json_t *, an array of [name, whole number], from a map; NULL */
    OPTION_MAP,      /* const json_t *, any object, as it was given; NULL */
};

enum { OPTION_UNSET = -1 };

/* What a numeric field holds if the user gave words[index] in place of a number. */
#define OPTION_WORD(index) (-2 - (index))

/* One row of a table. A table ends with a row whose name is NULL. */
struct option_spec {
    const char *name;
    size_t offset; /* of the field in the target struct */
    enum option_type type;
    const char *initial; /* the default, as a user would write it, or NULL */
    const char *help;    /* NULL leaves it out of the help */
    int64_t min, max;    /* inclusive, for INT, SIZE, DURATION and SIZES; min also for FRACTION */
    const char *const *words; /* the choices, or words that may replace a number; in either case */
    const char *if_null;      /* the value that an explicit null stands for; NULL for the default */
    bool required;
    /* For a stream option: saved states leave it out while it has its default. Every option that
     * the first release lacks sets this, so that an older daemon can load the states of other
     * streams. */
    bool omit_default;
    bool may_be_empty; /* for a LIST: [] is accepted */
    /* For a TEXT or a LIST in the config: it holds paths or endpoints, in which ${NAME} is
     * expanded. In a kind's table, they are files that indexing reads besides the splits. A MAP
     * there is a side table: its members are input keys, such as 'path', and any others that the
     * kind reads. */
    bool paths;
    /* With paths, in a kind's table: it names a tokenizer's files, which are not among the sources.
     */
    bool is_tokenizer;
};

/* Starts the row of an option that is named after its field in the struct type owner. */
#define OPTION(owner, field) .name = #field, .offset = offsetof(owner, field)

/* Gives a row its words, and adds the NULL that ends them. */
#define OPTION_WORDS(...)                                                                          \
    .words = (const char *const[]) {                                                               \
        __VA_ARGS__, NULL                                                                          \
    }

struct option_group {
    const struct option_spec *table;
    void *target; /* the struct to fill, which starts out zeroed; NULL only to check the values */
};

/* The inputs and outputs of options_read. */
struct option_reading {
    const char *noun;    /* "key" or "option", for messages */
    const json_t *given; /* an object, or NULL; a null value counts as not given, but see if_null */
    bool partial;        /* ignore names that no table has, instead of refusing them */

    /* Out: every value in its canonical form, defaults included. The targets' pointers borrow from
     * this object. The caller releases it, even after a failure. */
    json_t *resolved;
    const char *culprit; /* out: the name that a failure is about */
};

/* Checks reading->given against the tables of count groups, and fills each group's target. */
int options_read(struct option_reading *reading, const struct option_group *groups, size_t count,
                 struct error *err);

/* Prints one line of help for each row that has any, with the default in brackets. */
void options_print(FILE *out, const struct option_spec *table);

/* Splits "name=value" and sets that member of the object given. The value stays text. */
int options_assign(json_t *given, const char *assignment, struct error *err);

/* A value as JSON, escaped and shortened for a message. */
struct excerpt options_show(const json_t *value);

/* Prints an object's members as lines of "name: value", escaped for a terminal. */
void options_print_values(FILE *out, const char *indent, const json_t *values);
