/* block: finds the triples that a block's samples stand for.
 *
 * A sample stands for a position among the split's triples. That is usually the sample's own
 * number. With partition="relation" it goes through the order by relation, and with a fraction
 * through a shuffle, whose start is the subset. */
#pragma once
#include "kinds/triples/triples.h"

/* A block of rows, while it is being filled. */
struct triples_block {
    const struct triples_plan *plan;
    const struct row_block *rows;
    enum side side;                /* that is replaced in this batch */
    const struct pairset *answers; /* for that side */
    uint64_t positions[SAMPLE_BLOCK];
    uint32_t queries[SAMPLE_BLOCK]; /* after triples_block_find_queries */
};

void triples_block_start(struct triples_block *block, const struct triples_plan *plan,
                         const struct row_block *rows);

/* Finds each row's query, and prefetches its answers. */
void triples_block_find_queries(struct triples_block *block);

/* The positions of up to SAMPLE_BLOCK rows of the batch, which may reach past the block's end. They
 * are put in room, unless the block has them already. */
const uint64_t *triples_block_positions(const struct triples_block *block, uint64_t first_row,
                                        size_t count, uint64_t *room);
