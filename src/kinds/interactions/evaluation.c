/* evaluation: the rows of valid and test. Sample s is held-out pair s, either alone or as the last
 * of a row of candidates whose others are negatives. */
#include <assert.h>

#include "kinds/interactions/interactions.h"
#include "sample/draw.h"
#include "sample/negatives.h"

void interactions_fill_pairs(const struct interactions_plan *plan, const struct row_block *rows,
                             struct row_pairs *pairs) {
    interactions_read_pairs(plan, rows, pairs);
    row_block_put(rows, plan->columns.item, pairs->items, sizeof *pairs->items);
}

/* These two write a pair's negatives and their masks, either of which may be NULL, and return how
 * many there were. That can be fewer than the stream asks for. */

/* A published list may name the held-out item itself, which is then masked. */
static size_t copy_published(const struct interactions_plan *plan, uint64_t position,
                             uint32_t *items, bool *mask) {
    const uint64_t *start = &plan->published_starts[position];
    const uint32_t *negatives = plan->published_negatives + start[0];
    size_t count = MIN((uint64_t)plan->negatives, start[1] - start[0]);
    if (items) memcpy(items, negatives, count * sizeof *items);
    for (size_t i = 0; mask && i < count; i++)
        mask[i] = negatives[i] != plan->pairs[position].column;
    return count;
}

static size_t draw_negatives(const struct interactions_plan *plan, uint64_t draw_key,
                             uint64_t position, uint32_t *items, bool *mask) {
    uint32_t user = plan->pairs[position].row;
    uint64_t key = draw_word(draw_key, position);
    size_t wanted = (size_t)plan->negatives;
    size_t count;
    if (plan->sampler == SAMPLER_POPULARITY) {
        uint32_t drawn[POPULAR_CANDIDATE_LIMIT]; /* each draw reads the earlier ones */
        assert(wanted <= COUNT_OF(drawn));
        count = negatives_distinct_weighted(plan->sets, plan->set_count, plan->weights, key, user,
                                            wanted, drawn);
        if (items) memcpy(items, drawn, count * sizeof *items);
    } else {
        count = negatives_distinct(plan->sets, plan->set_count, plan->weights, key, user, wanted,
                                   items);
    }
    if (mask) memset(mask, true, count);
    return count;
}

void interactions_fill_candidates(const struct interactions_plan *plan,
                                  const struct row_block *rows, struct row_pairs *pairs) {
    interactions_read_pairs(plan, rows, pairs);

    uint32_t *items = rows->columns[plan->columns.items];
    bool *mask = rows->columns[plan->columns.items_mask];
    if (!items && !mask) return;
    size_t wanted = (size_t)plan->negatives;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t position = pairs->positions[i];
        size_t found = plan->published_starts
                           ? copy_published(plan, position, items, mask)
                           : draw_negatives(plan, rows->draw_key, position, items, mask);
        if (items) {
            memset(items + found, 0, (wanted - found) * sizeof *items);
            items[wanted] = pairs->items[i];
            items += wanted + 1;
        }
        if (mask) {
            memset(mask + found, false, wanted - found);
            mask[wanted] = true;
            mask += wanted + 1;
        }
    }
}
