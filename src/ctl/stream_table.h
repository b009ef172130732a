/* stream_table: the status of some streams, a line each. Its columns are only as wide as their
 * contents, so that the usual table fits a terminal of 80 columns. */
#pragma once
#include <jansson.h>
#include <stdio.h>

void stream_table_print(FILE *out, const json_t *const *streams, size_t count);
