/* cache: the files in cache_dir, which several daemons may share.
 *
 * "<hash of the keys>-v<format>.index" is a dataset's latest index, and is replaced when its
 * sources change. "<hash of the name>-<fingerprint>.version" is a hard link that outlasts that. A
 * file's mtime is when it was last used, and one that is open anywhere is locked. */
#pragma once
#include "base/hash.h"
#include "base/path.h"

int cache_index_path(char path[PATH_MAX], const char *cache_dir, struct digest settings,
                     struct error *err);

/* False if fingerprint is not one. */
bool cache_version_path(char path[PATH_MAX], const char *cache_dir, const char *dataset,
                        const char *fingerprint);

/* Makes an index a version of the dataset. */
int cache_keep_version(const char *index, const char *cache_dir, const char *dataset,
                       const char *fingerprint, struct error *err);

/* Whether the file is there, and was used within so many seconds. */
bool cache_is_fresh(const char *path, double seconds);

/* Removes the files that were not, and those of indexing that was killed. It can be slow. */
void cache_sweep(const char *cache_dir, double seconds);
