/* choice: which items a sample pairs.
 *
 * The positives of an epoch are spread evenly among its negatives. The positives take the
 * categories in turn for their left side, and so do the negatives. The items are then drawn, as is
 * the other category of a negative. So both sides of positives and negatives have the same
 * distribution, and neither side alone tells the label. */
#pragma once
#include "kinds/pairs/pairs.h"

/* For each row of a block. */
struct choice {
    uint32_t items[PAIRS_SIDES][SAMPLE_BLOCK]; /* numbered within the split */
    bool positive[SAMPLE_BLOCK];
};

/* With shape="items", sample s is item s, and only the left items are set. */
void choice_make(struct choice *choice, const struct pairs_plan *plan,
                 const struct row_block *rows);

static inline size_t choice_sides(const struct pairs_plan *plan) {
    return plan->shape == SHAPE_PAIRS ? PAIRS_SIDES : 1;
}
