/* header_names: recognises a header in the middle of a file, as parts joined with cat have them.
 * The names are set while a file is started, and after that any thread may compare records. */
#pragma once
#include <jansson.h>

#include "source/formats/csv/split.h"

/* All zeros has no names. */
struct header_names {
    json_t *list; /* as the header spells them, or else the setting 'columns' */
    /* A filter that rules out most fields at once. For each name, the entry of its first byte in
     * lower case has bit number (size % 64) set. */
    uint64_t sizes_by_first_byte[256];
};

enum record_type { RECORD_DATA, RECORD_SAME_HEADER, RECORD_REORDERED_HEADER };

/* Replaces the names, and keeps a reference to list. */
void header_names_set(struct header_names *names, json_t *list);

void header_names_free(struct header_names *names);

/* Says whether a record repeats the names, ignoring case. field_count is that of the file's rows.
 * It runs for every record, and is quick for data. */
enum record_type header_names_classify(const struct header_names *names, size_t field_count,
                                       const struct csv_record *record);
