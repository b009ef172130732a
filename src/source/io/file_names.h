/* file_names: what a file's name says: whether the file is data, and where it comes among parts.
 * These functions take whole paths, and keep no state. */
#pragma once
#include "base/text.h"

/* Hidden files, markers such as _SUCCESS, and XGBoost's cache files. These are never data. */
bool file_name_is_hidden(const char *path);

/* Unfinished downloads, backups, checksums, a README or LICENSE, and the side files of LightGBM and
 * XGBoost. These are not data if they lie beside other files. */
bool file_name_is_stray(const char *path);

/* Like strcmp, but each run of digits compares as a number, so day_9 comes before day_10. */
int file_name_compare_naturally(const char *a, const char *b);

/* Whether two paths differ in nothing but their numbers. */
bool file_name_same_series(const char *a, const char *b);

/* The usual endings of compressed files, such as ".gz"; NULL-terminated. */
extern const char *const compression_suffixes[];

/* The path without such an ending. */
struct span file_name_without_compression(const char *path);

/* If path ends in suffix, in either case, shortens it by that and returns true. */
bool file_name_drop_suffix(struct span *path, const char *suffix);

/* The last name in a path. */
const char *file_name_of(const char *path);
