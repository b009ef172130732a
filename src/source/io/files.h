/* files: turns a dataset's paths into the lists of files to read, and notices when they change.
 * A path may be a file, a folder, a glob or a FIFO, or the URL of an object, a prefix or a glob in
 * a store. A relative one starts at the current folder. Files keep the order of their paths, and
 * parts.h orders those under one path. The caller owns the lists. Listing blocks on the file
 * system. */
#pragma once
#include "base/hash.h"
#include "base/report.h"
#include "source/io/source_file.h"
#include "source/settings.h"

/* Finds the files for each of settings->paths. A list stays empty if it has no paths, or if they
 * are missing and optional_splits allows that. Fails with -EHOSTUNREACH when, and only when, a
 * store cannot be reached. Call source_files_free even after a failure. */
int source_files_list(struct source_files files[FILE_LISTS], const struct source_settings *settings,
                      struct report *report, struct error *err);
void source_files_free(struct source_files files[FILE_LISTS]);

/* A digest of the files' names and stamps, which changes whenever a file does. */
struct digest source_files_stamp(const struct source_files files[FILE_LISTS]);

/* source_file_check_unchanged for all of the files, and for objects several at a time. */
int source_files_check_unchanged(const struct source_files files[FILE_LISTS], struct error *err);

/* Whether any of the files is a pipe. The stamp says nothing about the content of a pipe. */
bool source_files_piped(const struct source_files files[FILE_LISTS]);
