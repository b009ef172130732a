/* build: has a dataset's kind read its sources. */
#pragma once
#include "catalog/indexer/state.h"

/* Writes the index through indexer->writer, and commits it. */
int build_index(struct indexer *indexer, struct error *err);

/* Builds the share of the parts that the task names. */
int build_shard(struct indexer *indexer, struct error *err);

/* Warns if indexer->store gives some ids other names than the index that it replaces. */
void build_warn_of_moved_ids(const struct indexer *indexer, store_t *previous);
