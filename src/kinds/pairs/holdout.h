/* holdout: moves a share of each category's training items to valid and test. */
#pragma once
#include "kinds/pairs/corpus.h"

/* The items' categories are below category_count, and scratch has room for a number for each item.
 * cut says which splits are to be made so. */
int holdout_cut_items(struct corpus *corpus, const struct index_job *job, uint32_t category_count,
                      uint32_t *scratch, const bool cut[SPLIT_COUNT], struct error *err);
