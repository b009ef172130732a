/* files: turns a dataset's paths into the list of files to read, in a fixed order.
 * Relative paths start at the current folder. */
#pragma once
#include <sys/stat.h>

#include "base/hash.h"
#include "base/report.h"
#include "source/settings.h"

struct source_file {
    char *path;
    struct stat status; /* a FIFO that is still to appear has only its type */
};

struct source_files {
    struct source_file *items;
    size_t count;
};

/* Finds the files of each list. One that is not given, or is optional and missing, has none.
 * Call source_files_free after success or failure. */
int source_files_list(struct source_files files[FILE_LISTS], const struct source_settings *settings,
                      struct report *report, struct error *err);
void source_files_free(struct source_files files[FILE_LISTS]);

/* Changes whenever a file does: it covers names, sizes, mtimes and ctimes. */
struct digest source_files_stamp(const struct source_files files[FILE_LISTS]);

/* Whether a regular file is no longer as it was when it was listed. */
bool source_file_changed(const struct source_file *file);

/* Whether any of them is a pipe, whose content no stamp can vouch for. */
bool source_files_piped(const struct source_files files[FILE_LISTS]);

/* Whether a file of this name is passed over in folders, globs and archives. */
bool source_name_skipped(const char *path);
