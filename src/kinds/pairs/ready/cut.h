/* cut: moves a share of the training rows of ready pairs to valid and test. It moves whole
 * categories, and takes their texts out of the negatives of the rows that stay. So training never
 * sees the left or right of a held-out row. */
#pragma once
#include "kinds/pairs/ready/rows.h"

/* cut says which splits are to be made so. */
int ready_cut(struct ready_rows *ready, const struct corpus *corpus, const struct index_job *job,
              const bool cut[SPLIT_COUNT], struct error *err);
