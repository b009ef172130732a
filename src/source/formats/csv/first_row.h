/* first_row: warns if the first row of a file is read as data but looks like a header.
 * That can happen where the columns are listed or assumed, as only names that the dataset knows
 * then mark a header. It runs on the thread that starts the file. */
#pragma once
#include "source/formats/csv/layout.h"

/* The layout must be complete, and the reader's pending text must still start with that row. */
int first_row_check(const struct reader *reader, struct csv_layout *layout, struct error *err);
