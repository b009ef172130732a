/* location: a file that is either on this machine or in an object store, named by a path or a URL.
 * A URL makes the process load Arrow, so only the indexer and `feederd --check` may call anything
 * here but location_is_url and location_join. Any thread may call these functions, which block.
 *
 * They fail with -ENOENT if there is no such file, and with -EHOSTUNREACH when, and only when, the
 * store cannot be reached. Their errors name the location, unless it has a secret in it. */
#pragma once
#include <limits.h>

#include "base/error.h"
#include "base/hash.h"

/* True for any SCHEME://, so that one which feederd cannot read is refused by its name. */
bool location_is_url(const char *location);

/* The location of a name in a folder. A name that is a URL stays as it is, and so does an absolute
 * path in a local folder. The name may start with "../". Nothing is contacted. */
int location_join(char out[PATH_MAX], const char *folder, const char *name, struct error *err);

/* A digest that changes when the content does: the one that source_file_stamp gives. */
int location_stamp(const char *location, struct digest *stamp, struct error *err);

/* Writes the whole of one version of the file to fd, from its current position, and gives that
 * version's stamp. Fails with -ESTALE if the file changes meanwhile. After any failure, fd may have
 * some of the bytes. */
int location_fetch(const char *location, int fd, struct digest *stamp, struct error *err);

/* Opens a file for reading, or a copy of one version of an object. That copy is a scratch file in
 * scratch_folder, or in memory if that is NULL. The caller closes *file. */
int location_open(FILE **file, const char *location, const char *scratch_folder, struct error *err);

/* Fails if it is plain already that nothing can be put in the folder. It makes a local one. */
int location_check_folder(const char *folder, struct error *err);

/* Copies a local file to a location, where it appears whole or not at all. It makes missing local
 * folders, but no bucket. For a local one it takes the process's claim (see base/temporary.h). */
int location_put(const char *file, const char *location, struct error *err);
