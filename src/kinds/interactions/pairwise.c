/* pairwise: training rows of a user, an item and that pair's negatives. Sample s is pair s. */
#include "base/portable_math.h"
#include "kinds/interactions/sampler.h"

/* A block of rows, while it is being filled. */
struct block {
    const struct interactions_plan *plan;
    const struct row_block *rows;
    const uint32_t *users;
    const uint32_t *items;
    /* With logq: the log of the total weight that each row's negatives are drawn from. */
    double log_totals[SAMPLE_BLOCK];

    /* Each of these matrices may be NULL. */
    uint32_t *negatives;
    float *negative_logq;
};

/* The log of the probability that a row draws an item. The row's user must not be saturated. */
static float logq_of(const struct block *block, size_t row, uint32_t item) {
    const struct weights *weights = block->plan->weights;
    return (float)((weights ? weights->logs[item] : 0) - block->log_totals[row]);
}

/* Fills the logs that have one value for each row. A saturated user's item_logq is 0. */
static void fill_item_logs(struct block *block) {
    const struct interactions_plan *plan = block->plan;
    const struct pairset *train = &plan->sets[0];
    size_t count = block->rows->count;
    double log_pairs = portable_log((double)plan->starts[0][train->rows]);
    float item_logq[SAMPLE_BLOCK];
    float item_logp[SAMPLE_BLOCK];
    for (size_t i = 0; i < count; i++) {
        uint32_t user = block->users[i];
        uint32_t item = block->items[i];
        uint64_t total = plan->weights ? plan->weights->lacked[user]
                                       : train->columns - pairset_row_size(train, user);
        block->log_totals[i] = total ? portable_log((double)total) : 0;
        item_logq[i] = total ? logq_of(block, i, item) : 0;
        item_logp[i] = (float)(portable_log(plan->counts[item]) - log_pairs);
    }
    row_block_put(block->rows, plan->columns.item_logq, item_logq, sizeof *item_logq);
    row_block_put(block->rows, plan->columns.item_logp, item_logp, sizeof *item_logp);
}

/* Draws for the rows [first, end), none of whose users is saturated. The draws go to the sampler in
 * whole blocks, across rows. Draw j of pair p has the sample number p * negatives + j. */
static void draw_rows(const struct block *block, size_t first, size_t end) {
    const struct interactions_plan *plan = block->plan;
    const struct row_block *rows = block->rows;
    size_t per_row = (size_t)plan->negatives;
    size_t row = first;
    size_t draw = 0;
    for (size_t done = first * per_row; done < end * per_row; done += SAMPLE_BLOCK) {
        size_t count = MIN(end * per_row - done, SAMPLE_BLOCK);
        uint32_t users[SAMPLE_BLOCK];
        uint64_t samples[SAMPLE_BLOCK];
        for (size_t i = 0; i < count; i++) {
            users[i] = block->users[row];
            samples[i] = rows->samples[row] * per_row + draw;
            draw++;
            if (draw == per_row) {
                draw = 0;
                row++;
            }
        }

        uint32_t drawn[SAMPLE_BLOCK];
        sampler_draw(plan, rows->draw_key, users, samples, count, drawn);
        if (block->negatives) memcpy(block->negatives + done, drawn, count * sizeof *drawn);
        for (size_t i = 0; block->negative_logq && i < count; i++)
            block->negative_logq[done + i] = logq_of(block, (done + i) / per_row, drawn[i]);
    }
}

/* The rows of saturated users hold zeros. */
static void fill_negatives(const struct block *block) {
    size_t per_row = (size_t)block->plan->negatives;
    size_t first_undrawn = 0;
    for (size_t i = 0; i < block->rows->count; i++) {
        if (!sampler_is_saturated(block->plan, block->users[i])) continue;
        draw_rows(block, first_undrawn, i);
        first_undrawn = i + 1;
        if (block->negatives)
            memset(block->negatives + i * per_row, 0, per_row * sizeof *block->negatives);
        if (block->negative_logq)
            memset(block->negative_logq + i * per_row, 0, per_row * sizeof *block->negative_logq);
    }
    draw_rows(block, first_undrawn, block->rows->count);
}

static void fill_mask(const struct block *block, bool *mask) {
    size_t per_row = (size_t)block->plan->negatives;
    memset(mask, true, block->rows->count * per_row);
    for (size_t i = 0; i < block->rows->count; i++)
        if (sampler_is_saturated(block->plan, block->users[i]))
            memset(mask + i * per_row, false, per_row);
}

void interactions_fill_pairwise(const struct interactions_plan *plan, const struct row_block *rows,
                                struct row_pairs *pairs) {
    struct block block = {
        .plan = plan,
        .rows = rows,
        .users = pairs->users,
        .items = pairs->items,
        .negatives = rows->columns[plan->columns.negative],
        .negative_logq = plan->logq ? rows->columns[plan->columns.negative_logq] : NULL,
    };
    interactions_read_pairs(plan, rows, pairs);
    row_block_put(rows, plan->columns.item, block.items, sizeof *block.items);
    if (plan->logq) fill_item_logs(&block);
    if (block.negatives || block.negative_logq) fill_negatives(&block);
    bool *mask = rows->columns[plan->columns.negative_mask];
    if (mask) fill_mask(&block, mask);
    sampler_fill_logged(plan, rows, pairs->users);
}
