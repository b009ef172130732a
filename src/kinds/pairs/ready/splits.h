/* splits: gives each split of ready pairs its own items, and writes the arrays of its rows. */
#pragma once
#include "kinds/pairs/ready/rows.h"

/* Afterwards the corpus's items are those of one split after another, with their categories and
 * names, and the rows are of no more use. cut says which splits were held out of train. */
int ready_write_splits(struct ready_rows *ready, struct corpus *corpus, const struct index_job *job,
                       const bool cut[SPLIT_COUNT], struct error *err);
