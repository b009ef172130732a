/* cache: the files in cache_dir, which several daemons may share.
 *
 * "<hash of the settings>-v<store version>.index" is a dataset's latest index. It is replaced when
 * the source files change. With a pretrained tokenizer, "-<hash of its files>" follows the version.
 * "<hash of the dataset's name>-<fingerprint>.version" is a hard link to an index, which keeps that
 * version after it has been replaced. A fingerprint does not cover the infer split, so a dataset
 * that has one puts "-<hash of infer_path>" before the fingerprint.
 * "<hash of a source file and the settings>.part" has that file's encoded rows.
 *
 * A file's mtime says when it was last used. A file that any daemon has open is locked. */
#pragma once
#include "base/hash.h"
#include "base/path.h"
#include "config/dataset_config.h"

/* A file in cache_dir, or the start of the names of several. */
struct cache_name {
    char text[128];
};

/* The name of a dataset's index. folder is where its relative paths start, or NULL if it has none.
 * The name does not depend on the content of the sources. */
int cache_index_name(struct cache_name *name, const struct dataset_config *config,
                     const char *folder, struct error *err);

/* Completes that name, which is the same for all tokenizers, for a dataset that has one. */
void cache_add_tokenizer(struct cache_name *name, struct digest content);

/* How the names of a dataset's versions start. */
struct cache_name cache_version_prefix(const char *dataset, const struct dataset_config *config,
                                       const char *folder);

/* Makes the hard link that keeps the index at a path as a version. */
int cache_keep_version(const char *index, const char *cache_dir, const struct cache_name *prefix,
                       const char *fingerprint, struct error *err);

struct kept_version {
    struct cache_name name;
    bool has_foreign_infer; /* it was indexed with another infer_path */
};

/* Looks for a version that was used within so many seconds. fingerprint may be any text. */
bool cache_find_version(struct kept_version *found, const char *cache_dir,
                        const struct cache_name *prefix, const char *fingerprint, double seconds);

#define CACHE_ALL_PARTS "*.part" /* as a key of `spared` below */

/* Removes the files that have been unused for so many seconds, and any that a killed indexer has
 * left behind. It spares those whose names, without a tokenizer's hash, are keys of the object
 * spared. It can be slow. */
void cache_sweep(const char *cache_dir, double seconds, const json_t *spared);
