/* lines: what the text formats share: the top of a file, and cutting at line ends. */
#pragma once
#include "source/formats/reader.h"
#include "source/io/line_scan.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum { TOP_LINES = 20 }; /* in which a header, a delimiter and a format are looked for */

/* Drops a byte order mark, skip_rows lines and the blank ones after them, and reads TOP_LINES. */
int lines_start(struct reader *reader, struct error *err);

/* Where the last record in [start, end) that is sure to be complete ends, or start if none is. */
typedef char *lines_boundary_fn(const struct reader *reader, char *start, char *end);

/* A reader_format's cut, for a format whose records may span lines. */
int lines_cut_records(struct reader *reader, lines_boundary_fn *last_boundary, struct chunk *chunk,
                      struct error *err);

/* A reader_format's cut, for a format with one record on each line. */
int lines_cut(struct reader *reader, struct chunk *chunk, struct error *err);

/* A spreadsheet saves an empty row as bare delimiters, so those count too. */
bool lines_blank(const struct reader *reader, const char *line);

/* Whether text is all ASCII without NUL. */
bool lines_plain(const struct array *text);
