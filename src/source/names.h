/* names: finds the columns that a kind asks for among the names that a file has.
 * Names match without regard to case, surrounding blanks or a RecBole ":type" suffix. */
#pragma once
#include <jansson.h>

#include "source/block.h"

#define COLUMN_ABSENT SIZE_MAX

/* A name in the form in which names are compared, as a new JSON string. NULL if out of memory. */
json_t *names_fold(struct span name);

/* Stores each column's place in names, an array of folded names, or COLUMN_ABSENT, and counts those
 * found in *found. Fails, with the remedy, if a column is there twice or a required one is missing.
 */
int names_match(const json_t *names, const struct source_column *columns, size_t count,
                size_t *places, size_t *found, struct error *err);
