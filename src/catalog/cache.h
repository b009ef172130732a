/* cache: the files in cache_dir, which several daemons may share.
 *
 * "<hash of the settings>-v<store version>.index" is a dataset's latest index. It is replaced when
 * the source files change. "<hash of the dataset's name>-<fingerprint>.version" is a hard link to
 * an index, which keeps that version after it has been replaced.
 *
 * A file's mtime says when it was last used. A file that any daemon has open is locked. */
#pragma once
#include "base/hash.h"
#include "base/path.h"

int cache_index_path(char path[PATH_MAX], const char *cache_dir, struct digest settings,
                     struct error *err);

/* Returns false if fingerprint does not have the form of one, or the path is too long. */
bool cache_version_path(char path[PATH_MAX], const char *cache_dir, const char *dataset,
                        const char *fingerprint);

/* Makes the hard link that keeps an index as a version of the dataset. */
int cache_keep_version(const char *index, const char *cache_dir, const char *dataset,
                       const char *fingerprint, struct error *err);

/* Whether the file is there, and was used within so many seconds. */
bool cache_is_fresh(const char *path, double seconds);

/* Removes the files that have been unused for so many seconds, and any that a killed indexer has
 * left behind. It can be slow. */
void cache_sweep(const char *cache_dir, double seconds);
