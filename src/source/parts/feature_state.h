/* feature_state: the outputs of a struct source_features, which carry the names and the order of
 * the features from one file to the next. What a file gives depends on the state before it, so that
 * is in its part's key. The part in turn holds what the file did to the state. */
#pragma once
#include "base/hash.h"
#include "source/request.h"

/* The state before a file. */
struct feature_state {
    struct digest digest; /* of all that affects how a file is read */
    size_t named_files;
};

/* features may be NULL in all three. */
struct feature_state feature_state_of(const struct source_features *features);

/* What has changed since then, as a new object. NULL if out of memory. */
json_t *feature_state_changes(const struct source_features *features,
                              const struct feature_state *before);

/* Makes those changes on behalf of the file at path. If they make no sense, it fails with -EBADMSG
 * and changes nothing. */
int feature_state_apply(struct source_features *features, const json_t *changes, const char *path,
                        struct error *err);
