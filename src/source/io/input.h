/* input: the bytes of one file or pipe, decompressed by zlib or libarchive and recoded by iconv.
 * Its errors say what is wrong but not where: the caller knows the line. */
#pragma once
#include "base/array.h"
#include "source/io/files.h"

typedef struct input input_t;

int input_open(input_t **input, const struct source_file *file,
               const struct source_settings *settings, struct error *err);

/* Appends to out until it holds about size bytes. Returns 1, or 0 once the input has ended.
 * After a failure, out has what was read before it. */
int input_fill(input_t *input, struct array *out, size_t size, struct error *err);

uint64_t input_consumed(const input_t *input); /* bytes of the file itself, for progress */
bool input_is_verbatim(const input_t *input);  /* what it gives is the file as it is */
void input_close(input_t **input);

/* What to tell the user about text that is not in the configured encoding. */
#define ENCODING_REMEDY "set 'encoding' to the file's own, such as ISO-8859-1, CP1252 or UTF-16"
