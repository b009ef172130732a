/* input: reads one file, pipe or object as a stream of bytes. It undoes gzip, bzip2, xz and zstd,
 * unpacks a zip or tar archive of one file, and recodes text to UTF-8. Its errors say what is wrong
 * but not where, since only the caller knows the line. One thread at a time may use an input. */
#pragma once
#include "base/array.h"
#include "source/io/files.h"
#include "source/io/objects/read_ahead.h"

typedef struct input input_t;

/* Blocks until a pipe has a writer. The settings must outlive *input, which is NULL on failure.
 * may_be_bare says that the content could be any bytes, even a run of NUL. ahead may be NULL. */
int input_open(input_t **input, const struct source_file *file, struct read_ahead *ahead,
               const struct source_settings *settings, bool may_be_bare, struct error *err);

/* Appends to out until it holds at least size bytes or the input ends. Returns 1 if there may be
 * more, and 0 at the end. After a failure, out has the bytes that came before the failure. */
int input_fill(input_t *input, struct array *out, size_t size, struct error *err);

/* How much of the file has been read, counted before decompression. */
uint64_t input_consumed_bytes(const input_t *input);

/* Whether the file is neither compressed nor in an archive. */
bool input_is_verbatim(const input_t *input);

/* Whether the bytes are converted from another encoding than UTF-8. */
bool input_is_recoded(const input_t *input);

/* Frees *input, which may be NULL, and clears it. */
void input_close(input_t **input);

/* What to tell the user about text that is not in the configured encoding. */
#define ENCODING_REMEDY "set 'encoding' to the file's own, such as ISO-8859-1, CP1252 or UTF-16"
