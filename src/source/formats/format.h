/* format: what an input format provides.
 *
 * To add a format, define a struct reader_format named NAME_format in a folder beside this file,
 * and add ROW(NAME) to the table in format_table.c. Formats are constant, so any thread may use
 * them. */
#pragma once
#include "base/error.h"

struct reader;       /* source/formats/reader.h */
struct chunk;        /* source/formats/reader.h */
struct source_block; /* source/rows/block.h */

struct reader_format {
    const char *name;                 /* as the setting 'format' has it */
    const char *const *content_types; /* other values of that setting; NULL-terminated */

    /* For a binary format: the bytes that a file may start with, once it is decompressed. The list
     * ends with an empty span. */
    const struct span *magics;
    /* For a binary format: what messages count in place of lines, such as "row". NULL for text. */
    const char *record_noun;
    bool has_token_ids; /* and nothing else, so the key 'dtype' applies */
    /* For a text format: whether the pending text is in this format, and the request could use it.
     * May be NULL. */
    bool (*recognises_text)(const struct reader *reader);
    /* Such text also reads as delimited text, so 'columns' and 'delimiter' overrule the guess. */
    bool yields_to_settings;
    /* One line may hold the whole file, so the format is detected and started before
     * lines_read_top. */
    bool has_endless_lines;
    /* For text that nearly is in this format: words such as "LIBSVM without labels; add them", to
     * follow "looks like". Returns NULL for other text, and may itself be NULL. */
    const char *(*describe_near_miss)(const struct reader *reader);

    /* Reads what comes before the records, such as a header, and advances reader->line past it.
     * reader->pending has the start of the file, which for text has been through lines_skip_rows
     * and, unless it is plain text, lines_skip_blank. Files are started one at a time, in order. */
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

/* An entry of magics, from a string literal that may hold NUL. */
/* clang-format off */
#define FORMAT_MAGIC(literal) {literal, sizeof(literal) - 1}
/* clang-format on */

static inline bool format_is_text(const struct reader_format *format) {
    return !format->record_noun;
}
