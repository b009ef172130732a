/* saved_block: the values of a block as a part holds them. columns are those of the request. They
 * may have texts, floats or integers, and no lists. */
#pragma once
#include "source/rows/block.h"

int block_save(const struct source_block *block, const struct source_column *columns,
               struct array *bytes, struct error *err);

/* Gives a block its saved values and features. It must already know its number of rows, and which
 * columns are present. Its texts then lie in the bytes. Fails with -EBADMSG if those make no sense.
 */
int block_load(struct source_block *block, const struct source_column *columns, struct span *bytes,
               struct error *err);
