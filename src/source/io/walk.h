/* walk: finds the files that one path of a config stands for, be it a file, a folder, a glob or a
 * FIFO, here or in an object store. It skips hidden names, and blocks on the file system. */
#pragma once
#include "base/array.h"
#include "base/report.h"
#include "source/io/folders.h"
#include "source/io/source_file.h"
#include "source/settings.h"

/* Appends a struct source_file for each file, in no particular order. The caller owns their paths,
 * even after a failure. Fails with -ENOENT if there are none. Objects do not have their sizes and
 * versions yet. */
int walk_path(struct array *files, const char *path, const struct source_settings *settings,
              struct folders *folders, struct report *report, struct error *err);

/* Appends one file, with a copy of its path. */
int walk_add_file(struct array *files, const char *path, const struct stat *status,
                  struct error *err);
