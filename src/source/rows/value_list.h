/* value_list: finds a cell among the values that a config lists, such as its class names or its
 * markers of missing values. A cell matches the same text, or else any spelling of the same number
 * or date, so that the format makes no difference. Once a list is built, any thread may search it.
 */
#pragma once
#include <jansson.h>

#include "base/strtab.h"
#include "source/rows/cell.h"

#define VALUE_ABSENT UINT32_MAX

/* All zeros is an empty list. */
struct value_list {
    const json_t *values; /* an array of strings; borrowed */
    struct strtab keys;   /* each value's text, and any number or date that it is */
    struct array indexes; /* uint32_t: for each key, the first value that has it */
    bool has_numbers, has_dates;
};

/* values may be NULL. Call value_list_free even after a failure. */
int value_list_init(struct value_list *list, const json_t *values, struct error *err);
void value_list_free(struct value_list *list);

/* The index of the value that matches the cell, or VALUE_ABSENT. */
uint32_t value_list_find(const struct value_list *list, const struct cell *cell);

/* The same for a value with exactly this text. */
uint32_t value_list_find_text(const struct value_list *list, struct span text);

/* Refuses the config key 'labels' if it has a name twice. labels may be NULL. */
int value_list_check_labels(const json_t *labels, struct error *err);
