/* cached: finds a dataset's index in the cache, checks it, and keeps it as a version. An index that
 * passes is left open in indexer->store. */
#pragma once
#include "catalog/indexer/state.h"

/* Sets the name and the path of the dataset's index. */
int cached_name_index(struct indexer *indexer, bool has_relative_paths, struct error *err);

/* Opens that index without checking it. */
int cached_open(struct indexer *indexer, struct error *err);

/* Whether that index is sound, and has the indexer's stamp. `warn` is for one that is damaged. */
bool cached_is_current(struct indexer *indexer, bool warn);

/* Whether the dataset has a sound index, from whatever sources it had last. */
bool cached_find_last(struct indexer *indexer);

/* Checks the file of a kept version. */
int cached_verify_version(struct indexer *indexer, const char *file, struct error *err);

/* Does nothing for an index that is beyond memory, which would be read once more in vain. */
void cached_use_huge_pages(const struct indexer *indexer);

/* Links the index as a version, so that it can still be served once a newer one has replaced it. */
void cached_keep_version(struct indexer *indexer);
