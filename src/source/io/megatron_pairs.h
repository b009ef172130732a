/* megatron_pairs: finds the two files of a Megatron data set, NAME.idx and NAME.bin, from either.
 * The .bin may be compressed, as NAME.bin.xz. These functions block on the file system. */
#pragma once
#include <limits.h>

#include "base/array.h"
#include "source/io/folders.h"
#include "source/io/source_file.h"

#define MEGATRON_MAGIC "MMIDIDX\0\0"

/* Whether a listed file is a .bin that has an .idx of any content beside it. If so, index_path is
 * that file's. */
bool megatron_index_beside(const struct source_file *file, char index_path[PATH_MAX]);

/* Whether a local file starts as Megatron's .idx does. An object is not fetched for this, so each
 * one passes. */
bool megatron_is_index(const char *path);

/* Megatron names a pair without any suffix. Returns 1 for such a path, with index_path set to the
 * .idx, and otherwise 0. */
int megatron_is_prefix(struct folders *folders, const char *path, char index_path[PATH_MAX],
                       struct error *err);

/* In an array of struct source_file, puts both files of each pair where the first of them was, and
 * only there. Other files stay as they are. Fails if an .idx has no .bin. */
int megatron_complete_pairs(struct array *files, struct folders *folders, struct error *err);
