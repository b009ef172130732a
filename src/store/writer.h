/* writer: writes an index file under a temporary name, syncs it and renames it into place.
 * The temporary file is also a lock: there is one writer for each path.
 * A process has one writer at a time. */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "store/directory.h"

#define STORE_TEMPORARY_SUFFIX ".tmp"

typedef struct store_writer store_writer_t;

/* Starts the index file that is to be at path. threads is the number to hash with. Fails with
 * -EBUSY while another process is writing that file. */
int store_writer_new(store_writer_t **writer, const char *path, size_t threads, struct error *err);

/* Forgets all that has been written, and keeps the lock. */
int store_writer_restart(store_writer_t *writer, struct error *err);

/* Arrays are written one at a time: any number of appends, and then an end, which gives the array
 * the name "group.part". */
int store_writer_append(store_writer_t *writer, const void *data, size_t size, struct error *err);
int store_writer_end(store_writer_t *writer, const char *group, const char *part,
                     enum store_role role, struct error *err);

/* Writes a whole array from memory. */
int store_writer_add(store_writer_t *writer, const char *group, const char *part,
                     enum store_role role, const void *data, size_t size, struct error *err);

/* Writes a whole array from a scratch file, which is read from its start. */
int store_writer_add_file(store_writer_t *writer, const char *group, const char *part,
                          enum store_role role, FILE *file, struct error *err);

/* The digest of the arrays that have this role so far, and of the name of their kind. */
struct digest store_writer_fingerprint(const store_writer_t *writer, enum store_role role,
                                       const char *kind);

/* Writes the directory and the header, and syncs the temporary file. layout is the version of the
 * kind's arrays. */
int store_writer_finish(store_writer_t *writer, uint32_t layout, json_t *meta, struct error *err);

/* In place of writing arrays and finishing: the caller fills this descriptor, which stays the
 * writer's, with a whole index file, and opens that as `copy`. It is then given other meta. */
int store_writer_start_copy(store_writer_t *writer);
int store_writer_finish_copy(store_writer_t *writer, const store_t *copy, json_t *meta,
                             struct error *err);

/* Renames the finished file into place. */
int store_writer_commit(store_writer_t *writer, struct error *err);

/* Removes the temporary file unless it was committed, and clears *writer. */
void store_writer_destroy(store_writer_t **writer);
