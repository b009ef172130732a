/* choice: which items a sample pairs.
 *
 * Sample s of ready pairs is row s. With shape="items", or "contrastive" by category, its left is
 * item s. Otherwise both sides are drawn, as follows.
 *
 * The positives of an epoch are spread evenly among its negatives. The positives take the
 * categories in turn for their left side, and so do the negatives. The items are then drawn, as is
 * the other category of a negative. So both sides of positives and negatives have the same
 * distribution, and neither side alone tells the label. */
#pragma once
#include "kinds/pairs/pairs.h"

/* For each row of a block. Items are numbered within the split. */
struct choice {
    /* The first sides have an item for each row. Those are all but lists of negatives. */
    enum pairs_side sides;
    uint32_t items[PAIRS_SIDES][SAMPLE_BLOCK];
    float labels[SAMPLE_BLOCK]; /* only for shape="pairs" */
};

void choice_make(struct choice *choice, const struct pairs_plan *plan,
                 const struct row_block *rows);

/* Chooses the plan's row_negatives items for one sample. Those that its row lists come first, in a
 * shuffled order. The rest are drawn from the members of other categories. */
void choice_negatives(const struct pairs_plan *plan, uint64_t block_key, uint64_t sample,
                      uint32_t *items);

/* Names what choosing reads first, in so many stages, as a kind's locate does. It leaves out what a
 * search for a category reads, and the members that are drawn after that. */
enum { CHOICE_STAGES = 2 };
void choice_locate(const struct pairs_plan *plan, const struct row_block *rows, size_t stage,
                   struct pages *pages);
