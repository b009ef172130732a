/* store: an index file, mapped read-only. It holds named arrays, and a JSON object that describes
 * them. Once open it is immutable, and any thread may read it. */
#pragma once
#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

/* The version of the file's header and directory. Released indexes must stay readable, so a change
 * to a kind's arrays raises that kind's layout (see kinds/kind.h) and not this. */
enum { STORE_VERSION = 3 };

typedef struct store store_t;

/* Checks the header and the directory, which is quick at any size. While the file is open it has a
 * shared lock, which keeps other daemons from removing it. */
int store_open(store_t **store, const char *path, struct error *err);

/* Checks every array against its checksum, which reads the whole file. */
int store_verify(const store_t *store, size_t threads, struct error *err);

/* Asks the kernel to move the file's cached pages into huge ones, for every process that maps it.
 * They are small if memory was fragmented when the file was written or read. This takes about as
 * long as copying those pages, and does nothing where the kernel or the file system cannot do it.
 */
void store_use_huge_pages(const store_t *store);

/* Records when the index was last used, as the file's mtime, if that may be set. */
void store_mark_used(const store_t *store, double seconds_ago);

/* Clears *store, which may be NULL already. */
void store_close(store_t **store);

const json_t *store_meta(const store_t *store);

/* The version of the kind's arrays that the file was written with. */
uint32_t store_layout(const store_t *store);

/* An array is named "group.part", such as "train.pairs". */
bool store_has(const store_t *store, const char *group, const char *part);

/* The number of items in an array, or 0 if there is no such array. */
uint64_t store_count(const store_t *store, const char *group, const char *part, size_t item_size);

/* Points *items at an array, or fails unless the array is exactly count items of that pointer's
 * type. For example, given `const struct pair *pairs`:
 *
 *     TRY(STORE_GET(store, "train", "pairs", &pairs, rows, err)); */
#define STORE_GET(store, group, part, items, count, err)                                           \
    store_get(store, group, part, items, sizeof **(items), count, err)

int store_get(const store_t *store, const char *group, const char *part, void *items,
              size_t item_size, uint64_t count, struct error *err);
