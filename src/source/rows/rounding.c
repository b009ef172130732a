#include "source/rows/rounding.h"

#include <float.h>

bool rounding_changes(const struct cell *cell) {
    int64_t whole = 0;
    if (cell->type == CELL_INT) whole = cell->whole;
    if (cell->type == CELL_TEXT && !number_parse_int(span_trim(cell->text), &whole)) return false;
    uint64_t magnitude = whole < 0 ? -(uint64_t)whole : (uint64_t)whole;
    if (magnitude == 0) return false;
    /* The exponent stands for the zero bits at the end. The others must fit in the mantissa. */
    uint64_t significant = magnitude >> __builtin_ctzll(magnitude);
    return significant >> FLT_MANT_DIG != 0;
}

void rounding_note(struct source_block *block, const struct cell *cell, const char *where) {
    float rounded;
    cell_feature(cell, &rounded);
    struct cell_spelling buffer;
    block->has_rounded_integer = true;
    block->rounded_integer.line = block->lines;
    error_set(&block->rounded_integer.cause, -ERANGE,
              "'%s' in %s becomes %.0f, since float32 cannot tell such large whole numbers apart; "
              "if they are ids, name their column in 'categorical', and otherwise subtract an "
              "offset from them, or set categorical: [] to accept the rounding",
              excerpt(cell_text(cell, &buffer)).text, where, (double)rounded);
}
