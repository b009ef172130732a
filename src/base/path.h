/* path: builds paths, creates folders and locks files. There is no global state. */
#pragma once
#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"

/* Writes path to out, with a leading "~/" replaced by the home folder and a relative path joined to
 * folder. The result is absolute if folder is. The file system is not consulted. */
int path_resolve(char out[PATH_MAX], const char *folder, const char *path, struct error *err);

/* Creates a folder and its missing parents. A name that exists already is not an error. */
int path_make_folder(const char *path, mode_t mode, struct error *err);

/* Opens or creates a file and locks it, without waiting. Returns a descriptor that holds the lock
 * until it is closed, or -EBUSY if another process has the lock. The holder may unlink or rename
 * the file before closing the descriptor. */
int path_lock(const char *path, struct error *err);

/* Whether an open file or folder is on NFS or SMB, whose locks and leases differ from local ones.
 */
bool path_is_on_network(int fd);

static inline bool path_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
