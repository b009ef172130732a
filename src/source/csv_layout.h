/* csv_layout: works out a file's delimiter, its header and where the wanted columns are. */
#pragma once
#include "source/csv_split.h"
#include "source/request.h"

enum { CSV_HEADER_LINES = 20 };

/* Immutable once found. Release it with csv_layout_free. */
struct csv_layout {
    struct csv_dialect dialect;
    const char *delimiter_name;
    size_t field_count;  /* that every record has, not counting empty ones at the end */
    bool open_ended;     /* the header ends in nameless columns, which a record may fill or lack */
    size_t *places;      /* of each wanted column in a record, or COLUMN_ABSENT */
    struct array header; /* its text, without the line end; empty if there is none */
    size_t title_lines;  /* before the header, or before the fault if there is an error */
    size_t top_lines, top_bytes; /* before the first data */
};

/* text holds the first CSV_HEADER_LINES lines, terminated as csv_split needs. */
int csv_layout_find(struct csv_layout *layout, const struct source_request *request, char *text,
                    char *end, struct error *err);
void csv_layout_free(struct csv_layout *layout);

/* Whether a record has the number of fields that the layout calls for. */
static inline bool csv_layout_fits(const struct csv_layout *layout,
                                   const struct csv_record *record) {
    return record->count >= layout->field_count &&
           (layout->open_ended || record->filled <= layout->field_count);
}
