/* store: an index file, mapped read-only: named arrays and a JSON object that describes them.
 * Once open it is immutable, and any thread may read it. */
#pragma once
#include <jansson.h>

#include "base/error.h"

/* Raise it when a kind's arrays or a reader's results change: every cache is then rebuilt. */
enum { STORE_VERSION = 3 };

typedef struct store store_t;

/* Checks the header and the directory, which is quick at any size. While it is open, the file has a
 * shared lock. */
int store_open(store_t **store, const char *path, struct error *err);

/* Checks every array against its checksum. */
int store_verify(const store_t *store, size_t threads, struct error *err);

/* Sets the file's mtime, if that is allowed. */
void store_mark_used(const store_t *store, double seconds_ago);
void store_close(store_t **store);

const json_t *store_meta(const store_t *store);

/* The array named "group.part" and its size in bytes (size may be NULL); NULL if there is none. */
const void *store_array(const store_t *store, const char *group, const char *part, size_t *size);
