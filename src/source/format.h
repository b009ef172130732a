/* format: names, content types and magic bytes of the input formats. */
#pragma once
#include "base/error.h"

enum source_format { FORMAT_AUTO, FORMAT_CSV, FORMAT_LIBSVM, FORMAT_PARQUET, FORMAT_RECORDIO };

extern const char *const format_names[];

/* From a name, or from a content type with its parameters. */
int format_parse(const char *text, enum source_format *format, struct error *err);

/* From the first bytes of a file, after decompression. */
enum source_format format_detect(struct span start);
