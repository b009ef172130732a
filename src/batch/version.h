/* version: one index of a dataset, open for as long as its dataset or a stream holds it. The loop
 * thread owns the counts; the rest is immutable, and workers read it. */
#pragma once
#include "kinds/kind.h"

struct version {
    struct dataset *dataset;
    const char *name, *fingerprint;
    const struct kind *kind;
    store_t *store;
    const json_t *info;

    size_t holders;
    double used_at;
    struct version *older; /* in its dataset's list */
};

/* The caller is its one holder. name must outlive it. */
int version_open(struct version **version, struct dataset *dataset, const char *name,
                 const char *path, struct error *err);

struct version *version_hold(struct version *version);

/* Clears *version. The last holder closes it. */
void version_release(struct version **version);
