/* in_parts: runs the indexing of a kind that has parts. It decides whether the dataset has any and
 * where they are, makes their key, and starts again if one of them turns out to be damaged. */
#pragma once
#include "kinds/kind.h"
#include "source/parts/part_store.h"

struct kind_parts {
    const struct kind *kind;
    /* The config keys that matter only once the parts are joined. NULL-terminated, or NULL. */
    const char *const *join_keys;
    /* Indexes the dataset, with parts in its request; they are NULL if it has none. Parts depend on
     * the config keys, the tokenizer and their files. Anything else goes to part_store_depend_on.
     * For a shard, this returns once the files are read. */
    int (*index)(const struct index_job *job, struct part_store *parts, struct error *err);
};

int kind_index_in_parts(const struct index_job *job, const struct kind_parts *rules,
                        struct error *err);
