/* unlabelled: reads files that lack the label, with the request of those that have it. */
#pragma once
#include "source/source.h"

/* Like source_read, for files that need not have the label, such as those of infer_path. The blocks
 * come without the request's last column, or its last labelled_only columns. */
int source_read_unlabelled(const struct source_request *request, const struct source_files *files,
                           const struct source_sink *sink, struct source_totals *totals,
                           struct error *err);
