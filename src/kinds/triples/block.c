#include "kinds/triples/block.h"

#include <assert.h>

#include "sample/draw.h"

/* The draw keys 0 and 1 are for each side's negatives. Saved states depend on this number. */
enum { KEY_SUBSET = SIDE_COUNT };

static void samples_to_positions(const struct triples_block *block, size_t count,
                                 uint64_t *samples) {
    const struct triples_plan *plan = block->plan;
    if (plan->by_relation)
        for (size_t i = 0; i < count; i++) samples[i] = plan->by_relation[samples[i]];
    if (plan->subset) {
        struct permutation shuffle;
        permutation_init(&shuffle, draw_key(block->rows->draw_key, KEY_SUBSET), plan->count);
        permutation_apply(&shuffle, count, samples);
    }
}

void triples_block_start(struct triples_block *block, const struct triples_plan *plan,
                         const struct row_block *rows) {
    block->plan = plan;
    block->rows = rows;
    block->side = (enum side)(plan->side == SIDE_BOTH ? rows->attribute : (size_t)plan->side);
    block->answers = &plan->answers[block->side];
    memcpy(block->positions, rows->samples, rows->count * sizeof *block->positions);
    samples_to_positions(block, rows->count, block->positions);
}

void triples_block_find_queries(struct triples_block *block) {
    const uint32_t *queries = block->plan->queries[block->side];
    const struct pairset *answers = block->answers;
    size_t count = block->rows->count;
    for (size_t i = 0; i < count; i++) block->queries[i] = queries[block->positions[i]];
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(answers->members + answers->offsets[block->queries[i]]);
}

const uint64_t *triples_block_positions(const struct triples_block *block, uint64_t first_row,
                                        size_t count, uint64_t *room) {
    const struct row_block *rows = block->rows;
    assert(first_row >= rows->first && count <= SAMPLE_BLOCK);
    if (first_row + count <= rows->first + rows->count)
        return block->positions + (first_row - rows->first);
    order_samples(rows->order, first_row, count, room);
    samples_to_positions(block, count, room);
    return room;
}
