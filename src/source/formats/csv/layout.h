/* layout: a file's delimiter, its header and where the wanted columns are. */
#pragma once
#include "source/formats/csv/header_names.h"
#include "source/formats/lines.h"
#include "source/rows/selection.h"

/* Immutable once found. Release it with csv_layout_free. */
struct csv_layout {
    struct csv_dialect dialect;
    const char *delimiter_name;
    size_t field_count; /* that every record has, not counting empty ones at the end */
    bool open_ended;    /* the header ends in nameless columns, which a record may fill or lack */
    struct selection selection; /* matched, but still to be settled */
    bool header_guessed;        /* only from its looks: the config names no column */
    struct csv_names names;
    bool title_like_data;        /* a skipped line has as many fields as the header */
    size_t title_lines;          /* before the header, or before the fault if there is an error */
    size_t top_lines, top_bytes; /* before the first data */
};

void csv_layout_free(struct csv_layout *layout);

/* Whether a record has the number of fields that the layout calls for. */
static inline bool csv_layout_fits(const struct csv_layout *layout,
                                   const struct csv_record *record) {
    return record->count >= layout->field_count &&
           (layout->open_ended || record->filled <= layout->field_count);
}
