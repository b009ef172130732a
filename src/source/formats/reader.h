/* reader: what a format provides. One thread at a time cuts a file into chunks of whole records;
 * any number of threads then turn chunks into blocks. */
#pragma once
#include "source/io/input.h"
#include "source/request.h"

enum { CHUNK_SIZE = 512 << 10, RECORD_LIMIT = 64 << 20 };

/* One open file. It lives until its last chunk has been committed. */
struct reader {
    const struct source_request *request;
    const struct source_file *file;
    const struct reader_format *format;
    input_t *input;
    struct array pending; /* read, and not yet in a chunk */
    bool started;         /* the format has accepted the top of the file */
    bool header_guessed;  /* only from its looks */
    uint64_t rows;        /* committed */
    bool ended;           /* the input has no more than pending */
    uint64_t line;        /* where the next chunk to be committed starts, from 1 */
    char guess[512];      /* how the format decided to read the file, for the user */
    void *state;          /* the format's own; parse may only read it */
};

struct chunk {
    struct array bytes;
    size_t fault_line; /* where cut failed, from 0 at the start of the chunk */
};

struct reader_format {
    const char *unit; /* what a binary format counts in place of lines, for messages */
    /* Reads what comes before the records, advancing reader->line. */
    int (*start)(struct reader *reader, struct error *err);
    /* Moves the next records to chunk. Returns 1, or 0 at the end of the file. */
    int (*cut)(struct reader *reader, struct chunk *chunk, struct error *err);
    /* Adds the chunk's rows to an empty block. Bad rows go through reader_bad_row, and
     * any failure is at block->lines. */
    int (*parse)(const struct reader *reader, struct chunk *chunk, struct source_block *block,
                 struct error *err);
    void (*finish)(struct reader *reader);
};

extern const struct reader_format csv_format, libsvm_format, parquet_format, recordio_format;

/* Reads a chunk's worth, or as much again as is pending, and puts a '\n' after it. Fails past the
 * record limit. On a failure to read, *fault_line (unless NULL) moves on to where the good text
 * ends. */
int reader_read_more(struct reader *reader, size_t *fault_line, struct error *err);
void reader_drop(struct reader *reader, size_t size); /* the first pending bytes */

/* Moves the first pending bytes to the chunk, and puts a '\n' after them. */
int reader_take(struct reader *reader, size_t size, struct chunk *chunk, struct error *err);

/* Takes the cause in err of a bad row at block->lines. Returns 0 if bad rows are to be skipped. */
int reader_bad_row(const struct reader *reader, struct source_block *block, struct error *err);

/* Without a label, a row of bare delimiters is a row whose values are all missing. */
static inline bool reader_keeps_empty_rows(const struct reader *reader) {
    return reader->request->unlabelled;
}
