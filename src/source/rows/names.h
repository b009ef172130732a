/* names: finds the columns that a kind asks for among the names that a file has.
 * Names match without regard to case, surrounding blanks or a RecBole ":type" suffix. */
#pragma once
#include <jansson.h>

#include "source/rows/block.h"

#define COLUMN_ABSENT SIZE_MAX

/* Names are a JSON array of strings, as a file spells them. */
static inline struct span names_at(const json_t *names, size_t place) {
    const json_t *name = json_array_get(names, place);
    return (struct span){json_string_value(name), json_string_length(name)};
}

/* Whether every one of some is among all. */
bool names_within(const json_t *some, const json_t *all);

/* Stores each column's place in names, or COLUMN_ABSENT, and counts those
 * found in *found. Fails, with the remedy, if a column is there twice or a required one is missing.
 */
int names_match(const json_t *names, const struct source_column *columns, size_t count,
                size_t *places, size_t *found, struct error *err);
