/* verify_field: checks an entry of the info's "fields" in an index from outside. */
#pragma once
#include "kinds/common/verifying.h"
#include "kinds/encoder/encoder.h"

/* What the canonical arrays say of a field that has ids, and how its names are made. */
struct field_facts {
    enum field_group group;
    uint32_t size;
    uint32_t max_length;       /* 0 unless it is a list */
    const char *lookup_prefix; /* its dictionary is the lookup of this and its name */
    const char *column_prefix; /* a list's columns are called this, "list_" and its name */
};

/* Checks the entry's name, type, size and dictionary and, for a list, its max_length and columns.
 * list_names is the rest of the array that encoder_write_list_names wrote. A list takes its own
 * name off the start of that. */
int verify_field(const struct verify_job *job, struct info_value field, struct field_facts facts,
                 struct span *list_names, struct error *err);

/* Finds the array that encoder_write_list_names wrote. */
int verify_list_names(const struct verify_job *job, const char *group, struct span *list_names,
                      struct error *err);
