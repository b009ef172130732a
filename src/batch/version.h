/* version: one open index of a dataset, which its fingerprint identifies.
 *
 * It is reference-counted, so a stream keeps its version when a reload gives the dataset another.
 * Workers read the first group of fields, which is immutable. The rest is the loop thread's. */
#pragma once
#include "kinds/kind.h"

struct version {
    const char *name; /* of the dataset */
    const char *fingerprint;
    const struct kind *kind;
    store_t *store;
    const json_t *info;

    size_t holders;
    struct dataset *dataset;   /* that it belongs to, or NULL outside a daemon */
    double used_at;            /* when a client last used it, by clock_seconds */
    bool is_kept;              /* its file had a name of its own in the cache when it was opened */
    bool awaits_recheck;       /* it is served on the strength of an earlier check */
    bool has_foreign_infer;    /* its infer split is from another infer_path than the dataset's */
    struct version *next_open; /* in the list of all that the daemon has open */
    double disk_passes;    /* how many times its size streams have read from the disk, of late */
    double disk_read_at;   /* when they last did, by clock_seconds */
    size_t single_readers; /* the streams that have its missing pages read singly */
    struct version *older; /* the next in its dataset's list of superseded versions */
};

/* Takes an open index, in any layout of its kind up to today's, and clears *store. The caller is
 * the version's one holder, and name must outlive it. */
int version_new(struct version **version, struct dataset *dataset, const char *name,
                store_t **store, struct error *err);

/* The same from a file, for tools that have no dataset. */
int version_open(struct version **version, const char *name, const char *path, struct error *err);

/* Adds a holder, and returns version. */
struct version *version_hold(struct version *version);

/* Clears *version, which may be NULL already. The last holder closes the file. */
void version_release(struct version **version);
