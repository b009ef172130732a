/* csv_layout: works out a file's delimiter, its header and where the wanted columns are. */
#pragma once
#include "source/lines.h"
#include "source/selection.h"

/* Immutable once found. Release it with csv_layout_free. */
struct csv_layout {
    struct csv_dialect dialect;
    const char *delimiter_name;
    size_t field_count; /* that every record has, not counting empty ones at the end */
    bool open_ended;    /* the header ends in nameless columns, which a record may fill or lack */
    struct selection selection; /* matched, but still to be settled */
    bool header_guessed;        /* only from its looks: the config names no column */
    json_t *names;            /* of the fields, as spelt by the header or else the key 'columns' */
    uint64_t name_sizes[256]; /* by first byte in lower case: bit size % 64 of each such name */
    bool title_like_data;     /* a skipped line has as many fields as the header */
    size_t title_lines;       /* before the header, or before the fault if there is an error */
    size_t top_lines, top_bytes; /* before the first data */
};

/* text holds the first TOP_LINES lines, terminated as csv_split needs. */
int csv_layout_find(struct csv_layout *layout, const struct source_request *request, char *text,
                    char *end, struct error *err);
void csv_layout_free(struct csv_layout *layout);

enum csv_likeness { CSV_DATA, CSV_SAME_HEADER, CSV_OTHER_HEADER };

/* Parts that were joined with cat bring their headers along. Quick for a row of data. */
enum csv_likeness csv_layout_likeness(const struct csv_layout *layout,
                                      const struct csv_record *record);

/* Whether a record has the number of fields that the layout calls for. */
static inline bool csv_layout_fits(const struct csv_layout *layout,
                                   const struct csv_record *record) {
    return record->count >= layout->field_count &&
           (layout->open_ended || record->filled <= layout->field_count);
}
