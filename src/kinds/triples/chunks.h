/* chunks: the columns "negative" and "negative_mask".
 *
 * A chunk is chunk_size neighbouring rows, which share one list of negatives. Its draws depend on
 * the position of its first triple and on the side. A chunk may reach past the end of the block in
 * which it starts, and is filled whole with that block. */
#pragma once
#include "kinds/triples/block.h"

/* Fills the chunks that start in a block. With exclude="known", it must have found its queries. */
void chunks_fill(const struct triples_block *block);
