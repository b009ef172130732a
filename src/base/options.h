/* options: tables that give each config key and stream option its type, bounds and default.
 * Values arrive as JSON values, typed or as text: 4 and "4" are the same. */
#pragma once
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* Beside each type: its C field, and what that holds when there is no value and no default. */
enum option_type {
    OPTION_BOOL,     /* bool; false */
    OPTION_INT,      /* int64_t; OPTION_UNSET. The i-th of words is stored as OPTION_WORD(i) */
    OPTION_SIZE,     /* int64_t bytes, from "64K", "512M" or "1G"; OPTION_UNSET */
    OPTION_DURATION, /* int64_t ms, from seconds or "500ms", "2m", "48h"; OPTION_UNSET */
    OPTION_MODE,     /* int64_t, from "0660"; OPTION_UNSET */
    OPTION_FRACTION, /* int64_t, as in share.h; OPTION_UNSET */
    OPTION_CHOICE,   /* int64_t, an index into words; OPTION_UNSET */
    OPTION_NUMBER,   /* double; NaN */
    OPTION_TEXT,     /* const char *; NULL */
    OPTION_LIST,     /* const json_t *, an array of strings, from one or from a list; NULL */
    OPTION_SIZES,    /* const json_t *, an array of [name, whole number], from a map; NULL */
};

enum { OPTION_UNSET = -1 };
#define OPTION_WORD(index) (-2 - (index))

/* A table ends with a row whose name is NULL. */
struct option_spec {
    const char *name;
    size_t offset;
    enum option_type type;
    const char *initial; /* the default, as a user would write it, or NULL */
    const char *help;
    int64_t min, max; /* inclusive, for INT, SIZE, DURATION and SIZES; min also for SHARE */
    const char *const *words;
    const char *if_null; /* what a null stands for, where users would not mean the default by it */
    bool required;
    bool may_be_empty; /* of a LIST */
    bool paths;        /* a LIST of files that indexing reads beside the splits */
};

/* Starts the row of an option that is named after its field. */
#define OPTION(owner, field) .name = #field, .offset = offsetof(owner, field)
#define OPTION_WORDS(...)                                                                          \
    .words = (const char *const[]) {                                                               \
        __VA_ARGS__, NULL                                                                          \
    }

struct option_group {
    const struct option_spec *table;
    void *target; /* the struct to fill, which starts out zeroed, or NULL */
};

struct option_reading {
    const char *noun;    /* "key" or "option", for messages */
    const json_t *given; /* an object, or NULL; a null value counts as not given */
    bool partial;        /* pass over names that no table has */
    json_t *resolved;    /* out: every value in one spelling, defaults included. The targets borrow
                            from it; the caller releases it, even after a failure. */
    const char *culprit; /* out: the name that a failure is about */
};

int options_read(struct option_reading *reading, const struct option_group *groups, size_t count,
                 struct error *err);

void options_print(FILE *out, const struct option_spec *table);

/* Adds "name=value" to an object, as text. */
int options_assign(json_t *given, const char *assignment, struct error *err);

/* A value as JSON, shortened for a message. */
struct excerpt options_show(const json_t *value);

/* An object's members, one to a line, safe for a terminal. */
void options_print_values(FILE *out, const char *indent, const json_t *values);
