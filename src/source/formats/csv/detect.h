/* detect: works out the layout of a delimited file from its first lines and the settings.
 * There are three ways, and this module chooses one. If the setting 'columns' is given, see
 * listed_columns.h. If the request names no column, see guess_header.h. Otherwise the header is the
 * line that has the requested names. It runs on the thread that starts the file. */
#pragma once
#include "source/formats/csv/layout.h"

/* [text, end) holds at least the first TOP_LINES lines, or the whole file, and is terminated as
 * line_scan.h describes. The layout's selection is left for the caller to complete. Call
 * csv_layout_free even after a failure. */
int csv_detect_layout(struct csv_layout *layout, const struct source_request *request, char *text,
                      char *end, struct error *err);

/* Whether text that may well be prose starts with a header that has one of the request's columns,
 * above lines that fit it. The text is as for csv_detect_layout. */
bool csv_starts_with_header(const struct source_request *request, char *text, char *end);
