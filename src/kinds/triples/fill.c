/* fill: the rows of a triples stream: each one's triple, and then its negatives or, to rank against
 * all entities, the other true answers to its query. */
#include "kinds/triples/chunks.h"

void triples_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                         int64_t *lengths) {
    (void)length_id;
    struct triples_block block;
    triples_block_start(&block, context, rows);
    triples_block_find_queries(&block);
    for (size_t i = 0; i < rows->count; i++)
        lengths[i] = pairset_row_size(block.answers, block.queries[i]) - 1;
}

static void fill_triples(const struct triples_block *block) {
    const struct triples_plan *plan = block->plan;
    const struct row_block *rows = block->rows;
    uint32_t heads[SAMPLE_BLOCK];
    uint32_t relations[SAMPLE_BLOCK];
    uint32_t tails[SAMPLE_BLOCK];
    for (size_t i = 0; i < rows->count; i++) {
        struct triple triple = plan->triples[block->positions[i]];
        heads[i] = triple.entities[SIDE_HEAD];
        relations[i] = triple.relation;
        tails[i] = triple.entities[SIDE_TAIL];
    }
    row_block_put(rows, plan->columns.head, heads, sizeof *heads);
    row_block_put(rows, plan->columns.relation, relations, sizeof *relations);
    row_block_put(rows, plan->columns.tail, tails, sizeof *tails);
}

static void fill_weights(const struct triples_block *block) {
    float *weights = block->rows->columns[block->plan->columns.weight];
    if (!weights) return;
    for (size_t i = 0; i < block->rows->count; i++)
        weights[i] = block->plan->triple_weights[block->positions[i]];
}

/* Lists the answers to each row's query, but for the row's own. */
static void fill_known(const struct triples_block *block) {
    uint32_t *known = block->rows->columns[block->plan->columns.known];
    if (!known) return;
    const struct pairset *answers = block->answers;
    for (size_t i = 0; i < block->rows->count; i++) {
        uint32_t own_answer = block->plan->triples[block->positions[i]].entities[block->side];
        const uint32_t *members = answers->members + answers->offsets[block->queries[i]];
        uint32_t others = pairset_row_size(answers, block->queries[i]) - 1;
        /* The members ascend, so from the row's own answer on, each is one further. */
        for (uint32_t j = 0; j < others; j++) known[j] = members[j + (members[j] >= own_answer)];
        known += others;
    }
}

void triples_fill(const void *context, const struct row_block *rows) {
    const struct triples_plan *plan = context;
    struct triples_block block;
    triples_block_start(&block, plan, rows);
    fill_triples(&block);
    if (plan->weights) fill_weights(&block);

    if (triples_needs_answers(plan)) triples_block_find_queries(&block);
    if (plan->negatives == TRIPLES_ALL_NEGATIVES)
        fill_known(&block);
    else if (plan->negatives > 0)
        chunks_fill(&block);
}

bool triples_locate(const void *context, const struct row_block *rows, size_t stage,
                    struct pages *pages) {
    (void)stage;
    const struct triples_plan *plan = context;
    struct triples_block block;
    triples_block_start(&block, plan, rows);
    for (size_t i = 0; i < rows->count; i++) {
        PAGES_WANT(pages, plan->triples, block.positions[i], 1);
        if (plan->weights) PAGES_WANT(pages, plan->triple_weights, block.positions[i], 1);
    }
    return false;
}
