/* format: names, content types and magic bytes of the input formats. */
#pragma once
#include "base/error.h"

enum source_format { FORMAT_AUTO, FORMAT_CSV, FORMAT_LIBSVM, FORMAT_PARQUET, FORMAT_RECORDIO };

#define RECORDIO_MAGIC "\x0A\x23\xD7\xCE"

/* From a name, or from a content type with its parameters. */
int format_parse(const char *text, enum source_format *format, struct error *err);

/* By the first bytes of a file, after decompression; FORMAT_AUTO for text. */
enum source_format format_of_magic(struct span start);

/* By the first lines of text. */
enum source_format format_of_text(struct span start);
