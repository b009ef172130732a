/* rounding: notices a feature that is written as a whole number which float32 cannot hold. If such
 * numbers are ids, two of them may become one. Any thread may call these, with its own block. */
#pragma once
#include <math.h>

#include "source/rows/block.h"

/* A quick test, of a feature's value, for whether rounding_changes is worth calling. float32 holds
 * every whole number up to 2^24, and a block notes only its first that is changed. */
static inline bool rounding_is_possible(const struct source_block *block, float value) {
    return fabsf(value) >= 0x1p24F && !block->has_rounded_integer;
}

/* Whether the cell is an integer, or the digits of one, and float32 makes it another number. */
bool rounding_changes(const struct cell *cell);

/* Records a warning about such a cell, in the row at block->lines. where is such as "column 3". */
void rounding_note(struct source_block *block, const struct cell *cell, const char *where);
