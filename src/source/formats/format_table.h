/* format_table: the table of input formats, and the choice among them for a file. */
#pragma once
#include "source/formats/format.h"

/* Finds a format by its name, or by a content type with optional parameters, such as
 * "text/csv; label_size=1". For "auto", *format is NULL. */
int format_find(const char *text, const struct reader_format **format, struct error *err);

/* Sets the format of a reader that has just been opened, by the setting 'format' or else by the
 * file's first bytes, and gets the pending text ready for that format's start. Text that no format
 * recognises is taken to be CSV. If the text resembles another format, reader->advice says so. */
int format_choose(struct reader *reader, struct error *err);
