/* temporary: files that must not outlast the process, at whatever moment it is told to end. */
#pragma once
#include <stdio.h>

#include "base/error.h"

/* A file in folder that has no name, and so is gone once it is closed. NULL after a failure. */
FILE *temporary_scratch(const char *folder);
#define temporary_scratch_failed(err) error_system(err, "cannot use a scratch file in cache_dir")

/* Creates and locks a file, waiting while another process holds it, and returns its descriptor.
 * A process has one claim at a time, and path must stay valid until the claim ends. */
int temporary_claim(const char *path, struct error *err);

/* Ends the claim by giving the file its lasting name. On failure, false with errno set. */
bool temporary_keep_as(const char *path);

/* Ends the claim, if there is one, by removing the file. Call it before closing the descriptor. */
void temporary_remove(void);

/* Removes the claimed file and ends the process at once. Any thread may call it. */
_Noreturn void temporary_exit(int status);
