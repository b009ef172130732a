/* each_line: reads small text files of a layout that only their kind knows, on one thread. */
#pragma once
#include "source/io/files.h"
#include "source/settings.h"

typedef int each_line_fn(void *context, struct span line, struct error *err);

/* Hands over each line that is not blank, as valid UTF-8 without its end, and puts the file and the
 * line in front of any error. Of the keys, only the encoding counts. */
int each_line(const struct source_files *files, const struct source_settings *settings,
              each_line_fn *take, void *context, struct error *err);
