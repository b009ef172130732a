/* header_names: tells a header from data in the middle of a file, as parts joined with cat have
 * them.
 */
#pragma once
#include <jansson.h>

#include "source/formats/csv/split.h"

/* All zeros has no names. */
struct csv_names {
    json_t *list;        /* as spelt by the header, or else by the key 'columns' */
    uint64_t sizes[256]; /* by first byte in lower case: bit size % 64 of each such name */
};

enum csv_likeness { CSV_DATA, CSV_SAME_HEADER, CSV_OTHER_HEADER };

void csv_names_set(struct csv_names *own, json_t *names);

/* Quick for a row of data. */
enum csv_likeness csv_names_likeness(const struct csv_names *own, size_t field_count,
                                     const struct csv_record *record);
