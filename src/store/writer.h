/* writer: writes an index file under a temporary name, syncs it and renames it into place.
 * The temporary file is also a lock: a second writer of the same path waits for the first.
 * A process has one writer at a time. */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "base/hash.h"

#define STORE_TEMPORARY_SUFFIX ".tmp"

enum store_role {
    STORE_CANONICAL, /* the data itself: its name, its place in order and its bytes enter the
                        fingerprint, so none of them may change between releases */
    STORE_DERIVED,   /* computed from the canonical arrays, in any layout */
    STORE_INFER,     /* as canonical, but for a fingerprint of the infer split's own */
    STORE_ROLES,
};

typedef struct store_writer store_writer_t;

int store_writer_new(store_writer_t **writer, const char *path, size_t threads, struct error *err);

/* An array is written by any number of appends, and then ended under the name "group.part". */
int store_writer_append(store_writer_t *writer, const void *data, size_t size, struct error *err);
int store_writer_end(store_writer_t *writer, const char *group, const char *part,
                     enum store_role role, struct error *err);

/* Both at once, for a whole array that is in a file, or in memory. */
int store_writer_add_file(store_writer_t *writer, const char *group, const char *part,
                          enum store_role role, FILE *file, struct error *err);
int store_writer_add(store_writer_t *writer, const char *group, const char *part,
                     enum store_role role, const void *data, size_t size, struct error *err);

/* Of the arrays added so far in a role, and of the name of their kind. */
struct digest store_writer_fingerprint(const store_writer_t *writer, enum store_role role,
                                       const char *kind);

/* Completes the temporary file and syncs it. */
int store_writer_finish(store_writer_t *writer, json_t *meta, struct error *err);

/* Renames the finished file into place. */
int store_writer_commit(store_writer_t *writer, struct error *err);

/* Removes the temporary file unless it was committed, and clears *writer. */
void store_writer_destroy(store_writer_t **writer);
