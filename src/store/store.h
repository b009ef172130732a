/* store: an index file, mapped read-only. It holds named arrays, and a JSON object that describes
 * them. Any thread may read it.
 *
 * Nothing of ours changes a finished index, but someone else may overwrite it or cut it short. The
 * store is then damaged for good, and store_read keeps readers from the consequences. */
#pragma once
#include <jansson.h>
#include <signal.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* The version of the file's header and directory. Released indexes must stay readable, so a change
 * to a kind's arrays raises that kind's layout (see kinds/kind.h) and not this. */
enum { STORE_VERSION = 3 };

typedef struct store store_t;

/* Which file a store is of, whatever its names. */
struct file_id {
    dev_t device;
    ino_t inode;
};

static inline bool file_id_equal(struct file_id a, struct file_id b) {
    return a.device == b.device && a.inode == b.inode;
}

/* Checks the header and the directory, which is quick at any size. While the file is open it has a
 * shared lock, which keeps other daemons from removing it. */
int store_open(store_t **store, const char *path, struct error *err);

/* The same for a file that the caller has open and locked. fd stays the caller's. */
int store_open_descriptor(store_t **store, int fd, struct error *err);

/* Checks every array against its checksum, which reads the whole file. */
int store_verify(const store_t *store, size_t threads, struct error *err);

/* Calls read, which may use the store's arrays and must hold no lock while it does. Returns false
 * if the store is damaged, before or after. read may then have been skipped or abandoned midway,
 * and its results must not be used. */
bool store_read(store_t *store, void (*read)(void *context), void *context);

bool store_is_damaged(const store_t *store);
void store_mark_damaged(store_t *store);

/* Takes a lease on the file: a process that opens it for writing then waits until the store is
 * closed, and we are sent STORE_LEASE_SIGNAL. So no reader ever sees the file change. This returns
 * false if there is a writer already. The kernel gives a lease only to the file's owner, and on a
 * local file system. Without one, store_read still notices a file that is cut short or has another
 * header. */
bool store_take_lease(store_t *store);

#define STORE_LEASE_SIGNAL SIGURG /* which a process that has no handler ignores */

/* Call this after that signal. It marks the store as damaged if a writer is waiting. */
void store_check_lease(store_t *store);

struct file_id store_file_id(const store_t *store);

/* The open file and its mapping, for pages.h. */
struct store_file {
    int fd;
    char *base;
    size_t size;
};

struct store_file store_file(const store_t *store);

/* Whether the file has lost its last name, so that only open stores keep its space in use. */
bool store_is_deleted(const store_t *store);

/* Asks the kernel to move the file's cached pages into huge ones, for every process that maps it.
 * They are small if memory was fragmented when the file was written or read. This takes about as
 * long as copying those pages, and does nothing where the kernel or the file system cannot do it.
 */
void store_use_huge_pages(const store_t *store);

/* Records when the index was last used, as the file's mtime, if that may be set. */
void store_mark_used(const store_t *store, double seconds_ago);

/* See seal.h. Setting it also records a use. */
bool store_is_sealed(const store_t *store);
void store_set_sealed(const store_t *store, bool sealed);

/* Of the file, in bytes. */
uint64_t store_size(const store_t *store);

/* For the other files of this folder: the directory's entries, and the offset that follows them. */
struct store_contents {
    json_t *arrays;
    uint64_t end;
};
struct store_contents store_contents(const store_t *store);

/* Clears *store, which may be NULL already. */
void store_close(store_t **store);

const json_t *store_meta(const store_t *store);

/* The version of the kind's arrays that the file was written with. */
uint32_t store_layout(const store_t *store);

/* An array is named "group.part", such as "train.pairs". */
bool store_has(const store_t *store, const char *group, const char *part);

/* The checksum of an array's bytes, in hex, or "" if there is no such array. */
const char *store_checksum(const store_t *store, const char *group, const char *part);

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
