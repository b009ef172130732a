/* labels: the column that tells a log's positives (1) from what was shown and passed over (0). */
#pragma once
#include "kinds/interactions/interactions.h"

/* A column of uint32_t, each 0 or 1. Any other value makes a bad row. */
struct source_column labels_column(const char *name);

/* For a dataset without the key 'label': warns if its files have such a column, with a 0 in it. */
int labels_warn_if_unread(const struct index_job *job, struct error *err);
