/* listed_columns: the layout of a file whose columns the config lists. */
#pragma once
#include "source/formats/csv/search.h"

int csv_use_listed_columns(const struct csv_search *search, struct error *err);

/* The same where the rows may have a label or lack it. */
int csv_use_unlabelled_columns(const struct csv_search *search, struct error *err);
