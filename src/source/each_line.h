/* each_line: reads small text files line by line, for a caller that parses the lines itself.
 * The files are decompressed and recoded like any other input. It runs on the calling thread. */
#pragma once
#include "source/io/files.h"
#include "source/settings.h"

/* Receives one line: valid UTF-8, without its line end or the blanks around it. The text lasts only
 * until the function returns. A negative result stops the reading. */
typedef int each_line_fn(void *context, struct span line, struct error *err);

/* Calls take for every line that is not blank, in file order, and puts "file:line: " in front of
 * any error. The encoding is the only setting that applies. */
int each_line(const struct source_files *files, const struct source_settings *settings,
              each_line_fn *take, void *context, struct error *err);
