/* detect: works out the layout of a delimited file from its first lines and the config. */
#pragma once
#include "source/formats/csv/layout.h"

/* text holds the first TOP_LINES lines, terminated as csv_split needs. Call csv_layout_free after
 * success or failure. */
int csv_detect_layout(struct csv_layout *layout, const struct source_request *request, char *text,
                      char *end, struct error *err);
