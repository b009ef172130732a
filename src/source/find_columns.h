/* find_columns: tells which columns some files have, before they are read. */
#pragma once
#include "source/source.h"

/* Sets present[i] to whether the first file with data has column i of the request, whatever its
 * type. The columns must be optional and named, and no file a pipe. It reads only the start of that
 * file, and adds nothing to the report. */
int source_find_columns(const struct source_request *request, const struct source_files *files,
                        bool *present, struct error *err);
