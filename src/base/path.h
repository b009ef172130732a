/* path: building paths, making folders and taking locks on files. */
#pragma once
#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

/* Writes path to out as an absolute path: "~/" is the home folder, and a relative path starts at
 * folder. */
int path_resolve(char out[PATH_MAX], const char *folder, const char *path, struct error *err);

/* Creates a folder and its missing parents. */
int path_make_folder(const char *path, mode_t mode, struct error *err);

/* Creates and locks a file, and returns its descriptor. -EBUSY means that another process holds
 * it. The holder may unlink or rename the file before closing it. */
int path_lock(const char *path, struct error *err);
