/* warnings: what indexing tells the user about a corpus that loads, but may not be what was meant.
 */
#pragma once
#include "kinds/pairs/categorized.h"

/* For a corpus whose items have their splits, and whose tokens are not yet a vocabulary's. Enters
 * "lookalikes" in the info. */
int warn_about_corpus(const struct corpus *corpus, const struct index_job *job, struct error *err);

/* For a dataset with categories. */
void warn_about_rows(const struct repeated_rows *repeated, const struct index_job *job);

/* unknown is the share of the training tokens that are not in the vocabulary. */
void warn_about_vocabulary(double unknown, const struct index_job *job);

/* Warns if the categories are whole numbers that bytewise order has put out of their own order.
 * order has the number in names of each category in turn. */
void warn_about_categories(const struct strtab *names, const uint32_t *order, size_t count,
                           const struct index_job *job);
