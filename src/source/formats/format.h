/* format: what an input format provides, and the table of formats.
 *
 * To add a format, define a struct reader_format named NAME_format in a folder beside this file,
 * and add ROW(NAME) to the table in format.c. Formats are constant, so any thread may use them. */
#pragma once
#include "base/error.h"

struct reader;       /* source/formats/reader.h */
struct chunk;        /* source/formats/reader.h */
struct source_block; /* source/rows/block.h */

struct reader_format {
    const char *name;                 /* as the setting 'format' has it */
    const char *const *content_types; /* other values of that setting; NULL-terminated */

    /* For a binary format: the bytes that a file starts with, once it is decompressed. */
    const char *magic;
    /* For a binary format: what messages count in place of lines, such as "row". NULL for text. */
    const char *record_noun;
    /* For a text format: whether the first lines of a file are in this format. May be NULL. */
    bool (*recognises_text)(struct span first_lines);

    /* Reads what comes before the records, such as a header, and advances reader->line past it.
     * reader->pending has the start of the file, which for text has been through lines_start.
     * Files are started one at a time, in order. */
    int (*start)(struct reader *reader, struct error *err);
    /* Moves the next whole records to chunk. Returns 1, or 0 at the end of the file. It runs on one
     * thread at a time. */
    int (*cut)(struct reader *reader, struct chunk *chunk, struct error *err);
    /* Adds the chunk's rows to an empty block, and counts its lines in block->lines. Bad rows go
     * through reader_bad_row. After a failure, block->lines is the line at fault. It runs once for
     * every chunk, on several threads at once and beside cut. */
    int (*parse)(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err);
    /* Frees reader->state. It runs even if start has failed. */
    void (*finish)(struct reader *reader);
};

static inline bool format_is_text(const struct reader_format *format) {
    return !format->record_noun;
}

/* Finds a format by its name, or by a content type with optional parameters, such as
 * "text/csv; label_size=1". For "auto", *format is NULL. */
int format_find(const char *text, const struct reader_format **format, struct error *err);

/* The format whose magic a file starts with, or NULL if there is none, as for text. */
const struct reader_format *format_detect_binary(struct span first_bytes);

/* The format of a text file. Text that no format recognises is taken to be CSV. */
const struct reader_format *format_detect_text(struct span first_lines);
