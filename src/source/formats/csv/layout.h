/* layout: how one delimited file is written: its delimiter, its header and where the columns are.
 * A title is any text above the header. detect.h fills in a layout while the file is started. After
 * that it does not change, and any thread may read it. */
#pragma once
#include "source/formats/csv/header_names.h"
#include "source/formats/lines.h"
#include "source/rows/selection.h"

/* All zeros is an empty layout. */
struct csv_layout {
    struct csv_dialect dialect;
    const char *delimiter_name; /* for messages, such as "tab" */
    size_t field_count;         /* that every record must have; more are allowed if empty */
    bool open_ended; /* the header ends in nameless columns, so further fields may have values */
    struct selection selection;
    struct header_names header_names;

    bool no_row_fits; /* none of the first records has the number of fields that 'columns' lists */
    bool has_line_feeds;  /* the first line ends in LF or CRLF, so a lone CR is suspect */
    bool header_guessed;  /* a line was taken for the header by content alone, not by its names */
    bool title_like_data; /* a line of the title has as many fields as a row */
    size_t title_lines;   /* after a failure, the number of lines before the one at fault */
    size_t lines_before_data; /* of the title and the header; 0 if there is no header */
    size_t bytes_before_data;
};

/* Releases what the layout holds, and leaves it empty. */
void csv_layout_free(struct csv_layout *layout);

/* Whether a record has the number of fields that the layout calls for. */
static inline bool csv_layout_fits(const struct csv_layout *layout,
                                   const struct csv_record *record) {
    return record->count >= layout->field_count &&
           (layout->open_ended || record->trimmed_count <= layout->field_count);
}
