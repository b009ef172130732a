/* reader: one open file, and the buffering that all formats share.
 * One thread at a time cuts the file into chunks of whole records. Any number of threads then parse
 * the chunks into blocks, and commit them in order; source.c runs these steps. The bytes of both
 * buffers, pending and a chunk's, are always followed by the '\n's that line_scan.h needs. */
#pragma once
#include "source/formats/format.h"
#include "source/io/input.h"
#include "source/request.h"

enum {
    CHUNK_BYTES = 512 << 10, /* the usual size; a chunk grows to hold a longer record */
    MAX_RECORD_BYTES = 64 << 20,
    READER_DESCRIPTION_SIZE = 512,
};

/* A reader lives until its last chunk has been committed. */
struct reader {
    /* Constant once the format has started: */
    const struct source_request *request;
    const struct source_file *file;
    const struct reader_format *format; /* NULL until it has been detected */
    void *state;                        /* belongs to the format; parse may only read it */
    bool started;                       /* the format's start has succeeded */
    bool header_guessed;                /* a line was taken for the header by content alone */
    bool is_one_record;                 /* so messages give no record's number */
    char description[READER_DESCRIPTION_SIZE]; /* how the file is being read, for the user */
    /* What else the file might be, or "". It is added to an error that comes before any row. */
    char advice[READER_DESCRIPTION_SIZE];

    /* For the thread that cuts: */
    struct read_ahead *read_ahead; /* for the list that has the file; may be NULL */
    input_t *input;
    struct array pending; /* bytes that have been read and are not yet in a chunk */
    bool ended;           /* nothing follows the pending bytes */

    /* For the format's start, and after that for the thread that commits: */
    uint64_t line; /* the first line or record of the next chunk to be committed, from 1 */
    uint64_t rows; /* committed so far, including bad ones */
    struct decimal_marks decimal_marks;
};

/* Whole records that one thread parses. */
struct chunk {
    struct array bytes;
    struct array layout; /* what else the format's cut has to tell its parse */
    bool is_last;        /* it is known that no bytes follow these */
    size_t error_line;   /* after a failure: the line at fault, from 0 at the start of the chunk */
};

/* Opens the file and reads its first bytes into pending. The reader must have its request, its file
 * and line 1, may have a read_ahead, and is otherwise zero. Call reader_close even after a failure.
 */
int reader_open(struct reader *reader, struct error *err);

/* Releases all that the reader and its format hold, but not the struct itself. */
void reader_close(struct reader *reader);

static inline struct span reader_pending(const struct reader *reader) {
    return (struct span){reader->pending.data, reader->pending.size};
}

static inline char *reader_pending_end(const struct reader *reader) {
    return (char *)reader->pending.data + reader->pending.size;
}

/* Reads until pending holds CHUNK_BYTES or has doubled, whichever is more. Call it only while
 * pending lacks a whole record or is small: it fails once pending is over MAX_RECORD_BYTES.
 * If the input is damaged, the number of whole lines in pending is added to *error_line, so that
 * the error points at the damage. error_line may be NULL. */
int reader_read_more(struct reader *reader, size_t *error_line, struct error *err);

/* Discards the first size bytes of pending. */
void reader_drop(struct reader *reader, size_t size);

/* Moves the first size bytes of pending to the chunk, in place of what it held. */
int reader_take(struct reader *reader, size_t size, struct chunk *chunk, struct error *err);

/* For the start of a format that has documents: fails unless the caller wants those. */
int reader_require_documents(const struct reader *reader, struct error *err);

/* Handles the error in err, which is about the row at block->lines. If the error is -EINVAL and the
 * settings skip bad rows, records the row in the block and returns 0. Otherwise it fails. */
int reader_bad_row(const struct reader *reader, struct source_block *block, struct error *err);

/* Whether a line of bare delimiters is a row with all its values missing, rather than a blank line.
 * It can be a row only where no label is needed. */
static inline bool reader_keeps_empty_rows(const struct reader *reader) {
    return reader->request->unlabelled;
}
