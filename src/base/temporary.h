/* temporary: files that must not outlast the process, at whatever moment it is told to end.
 * A scratch file never has a name. A claimed file has a temporary name until it is complete, and
 * its lock keeps other processes from writing the same file. Safe on any thread. */
#pragma once
#include <stdio.h>

#include "base/error.h"

/* Creates a file in folder that has no name, and so is gone once the caller closes it. On failure,
 * NULL with errno set. */
FILE *temporary_scratch(const char *folder);

/* The error for a failure to create, write or read a scratch file, by errno. */
#define temporary_scratch_failed(err) error_system(err, "cannot use a scratch file in cache_dir")

/* Creates and locks a file, and returns its descriptor, or -EBUSY if another process holds the
 * lock. A process has one claim at a time, and path must stay valid until the claim ends. */
int temporary_claim(const char *path, struct error *err);

/* Ends the claim by renaming the file to path. On failure, false with errno set; the claim stays.
 */
bool temporary_keep_as(const char *path);

/* Ends the claim, if there is one, by removing the file. Call this before closing the descriptor:
 * once the lock is gone, the name may be another process's. */
void temporary_remove(void);

/* Removes the claimed file, if there is one, and ends the process at once. */
_Noreturn void temporary_exit(int status);
