/* listed_columns: detects the layout of a file whose columns the setting 'columns' lists.
 * The list gives the number of fields, which picks the delimiter. Only the first line can be a
 * header, so that no data is ever skipped as a title. */
#pragma once
#include "source/formats/csv/search.h"

/* Fills in search->layout. */
int csv_use_listed_columns(const struct csv_search *search, struct error *err);

/* The same for a request that has with_label set, whose files may have the label or lack it. */
int csv_use_unlabelled_columns(const struct csv_search *search, struct error *err);
