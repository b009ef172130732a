/* lines: what the text formats share, which is skipping the top of a file and cutting at line ends.
 * The functions that change a reader run on the thread that is cutting it. */
#pragma once
#include <string.h>

#include "source/formats/reader.h"
#include "source/io/line_scan.h"

/* How many lines are examined to detect a file's format, delimiter and header. */
enum { TOP_LINES = 20 };

/* The size of the byte order mark that a line starts with, or 0. Files that were joined with cat
 * can have one on any line. */
static inline size_t lines_byte_order_mark_size(const char *line) {
    const size_t size = sizeof BYTE_ORDER_MARK - 1;
    return strncmp(line, BYTE_ORDER_MARK, size) == 0 ? size : 0;
}

/* Drops a byte order mark and skip_rows lines. */
int lines_skip_rows(struct reader *reader, struct error *err);

/* Drops the blank lines at the start of pending. */
int lines_skip_blank(struct reader *reader, struct error *err);

/* Reads until pending holds TOP_LINES lines or the rest of the file. */
int lines_read_top(struct reader *reader, struct error *err);

/* The first pending line, without its line end. */
static inline struct span lines_first(const struct reader *reader) {
    return (struct span){reader->pending.data, line_size(reader->pending.data)};
}

/* Drops that line, and counts it. */
void lines_drop_first(struct reader *reader);

/* Fills lines with up to TOP_LINES pending lines that are not blank, trimmed. Returns how many. */
size_t lines_top(const struct reader *reader, struct span lines[TOP_LINES]);

/* Returns the end of the last record in [start, end) that is sure to be complete, or start if there
 * is none. */
typedef char *lines_boundary_fn(const struct reader *reader, char *start, char *end);

/* The cut of a reader_format whose records may span lines. */
int lines_cut_records(struct reader *reader, lines_boundary_fn *last_boundary, struct chunk *chunk,
                      struct error *err);

/* The cut of a reader_format that has one record on each line. */
int lines_cut(struct reader *reader, struct chunk *chunk, struct error *err);

/* Adds one line, which is not blank, to the block. The line may be changed, and is followed by a
 * line end. -EINVAL means that it is a bad row. */
typedef int lines_record_fn(void *context, char *line, size_t size, struct source_block *block,
                            struct error *err);

/* The loop in the parse of a reader_format that has one record on each line. */
int lines_parse(const struct reader *reader, struct chunk *chunk, lines_record_fn *add_record,
                void *context, struct source_block *block, struct error *err);

/* Whether a line is blank. A spreadsheet saves an empty row as bare delimiters, so such a line is
 * blank too, unless the reader keeps empty rows. */
bool lines_is_blank(const struct reader *reader, const char *line);

/* Whether text is all ASCII without NUL, so that no part of it needs checking as UTF-8. */
bool lines_are_ascii(const struct array *text);
