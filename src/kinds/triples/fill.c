/* fill: the rows that the samples of a triples stream give.
 *
 * A sample stands for a place among the split's triples: its own number, that of the order by
 * relation, or, for a fraction, that of a shuffle. A chunk's draws follow from the place of its
 * first row and from the side. */
#include <string.h>

#include "base/sort.h"
#include "kinds/triples/triples.h"
#include "sample/draw.h"
#include "sample/negatives.h"

enum { HEAD, RELATION, TAIL, NEGATIVE, KNOWN = NEGATIVE, MASK };

/* What a key is for, beside each side's negatives. The number is part of the stored order. */
enum { KEY_SUBSET = SIDE_COUNT };

/* A block of rows, while it is being filled. */
struct block {
    const struct triples_plan *own;
    const struct row_block *rows;
    enum side side;
    const struct pairset *answers;
    uint64_t places[SAMPLE_BLOCK];
    uint32_t queries[SAMPLE_BLOCK]; /* once found */
};

static void to_places(const struct block *block, size_t count, uint64_t *samples) {
    const struct triples_plan *own = block->own;
    for (size_t i = 0; own->by_relation && i < count; i++)
        samples[i] = own->by_relation[samples[i]];
    if (!own->subset) return;
    struct permutation shuffle;
    permutation_init(&shuffle, draw_key(block->rows->draw_key, KEY_SUBSET), own->count);
    permutation_apply(&shuffle, count, samples);
}

static void start_block(struct block *block, const struct triples_plan *own,
                        const struct row_block *rows) {
    block->own = own;
    block->rows = rows;
    block->side = (enum side)(own->side == SIDE_BOTH ? rows->attribute : (size_t)own->side);
    block->answers = &own->answers[block->side];
    memcpy(block->places, rows->samples, rows->count * sizeof *block->places);
    to_places(block, rows->count, block->places);
}

static void find_queries(struct block *block) {
    const uint32_t *queries = block->own->queries[block->side];
    const struct pairset *answers = block->answers;
    size_t count = block->rows->count;
    for (size_t i = 0; i < count; i++) block->queries[i] = queries[block->places[i]];
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(answers->members + answers->offsets[block->queries[i]]);
}

void triples_row_lengths(const void *plan, const struct row_block *rows, size_t length_id,
                         int64_t *sizes) {
    (void)length_id;
    struct block block;
    start_block(&block, plan, rows);
    find_queries(&block);
    for (size_t i = 0; i < rows->count; i++)
        sizes[i] = pairset_row_size(block.answers, block.queries[i]) - 1;
}

static const uint32_t *replaced_in(const struct block *block) {
    return block->rows->columns[block->side == SIDE_HEAD ? HEAD : TAIL];
}

static void fill_known(const struct block *block) {
    const struct pairset *answers = block->answers;
    const uint32_t *replaced = replaced_in(block);
    uint32_t *known = block->rows->columns[KNOWN];
    for (size_t i = 0; i < block->rows->count; i++) {
        const uint32_t *members = answers->members + answers->offsets[block->queries[i]];
        uint32_t others = pairset_row_size(answers, block->queries[i]) - 1, own = replaced[i];
        for (uint32_t j = 0; j < others; j++) *known++ = members[j + (members[j] >= own)];
    }
}

/* Lists the distinct entities that the chunk starting at a row of the batch replaces, ascending.
 * The chunk may reach past the block. */
static uint64_t list_positives(const struct block *block, uint64_t first, uint32_t *entities) {
    const struct order *order = block->rows->order;
    struct keyed records[2 * EXCLUDING_CHUNK_LIMIT];
    uint64_t size = MIN((uint64_t)block->own->chunk_size, order->rows - first), distinct = 0;
    if (first + size <= block->rows->first + block->rows->count) {
        const uint32_t *replaced = replaced_in(block) + (first - block->rows->first);
        for (size_t i = 0; i < size; i++) records[i] = (struct keyed){replaced[i], 0};
    } else {
        for (uint64_t done = 0, places[SAMPLE_BLOCK]; done < size; done += SAMPLE_BLOCK) {
            size_t count = MIN(size - done, SAMPLE_BLOCK);
            order_samples(order, first + done, count, places);
            to_places(block, count, places);
            for (size_t i = 0; i < count; i++)
                records[done + i] =
                    (struct keyed){block->own->triples[places[i]].entities[block->side], 0};
        }
    }
    sort_keyed(records, size);
    for (size_t i = 0; i < size; i++)
        if (!i || records[i].key != records[i - 1].key)
            entities[distinct++] = (uint32_t)records[i].key;
    return distinct;
}

/* Takes what exclude forbids out of the negatives of the chunk that starts at row i of the block.
 * False if that leaves nothing to draw. */
static bool exclude(const struct block *block, size_t i, uint64_t key, uint32_t *negatives) {
    size_t each = (size_t)block->own->negatives;
    if (block->own->exclude == EXCLUDE_KNOWN)
        return negatives_mend(block->answers, block->queries[i], key, block->places[i], each,
                              negatives);
    uint32_t positives[EXCLUDING_CHUNK_LIMIT];
    uint64_t offsets[] = {0, list_positives(block, block->rows->first + i, positives)};
    struct pairset set = {1, block->answers->columns, offsets, positives, NULL};
    return negatives_mend(&set, 0, key, block->places[i], each, negatives);
}

/* Draws for each chunk that starts in the block, and starts the masks of all its rows. */
static void fill_chunks(const struct block *block) {
    const struct triples_plan *own = block->own;
    const struct row_block *rows = block->rows;
    size_t chunk = (size_t)own->chunk_size, each = (size_t)own->negatives, chunks = 0;
    size_t start = (chunk - rows->first % chunk) % chunk; /* past those of an earlier chunk */
    uint32_t *negatives = (uint32_t *)rows->columns[NEGATIVE] + (start ? each : 0);
    uint64_t key = draw_key(rows->draw_key, block->side), leaders[SAMPLE_BLOCK];
    for (size_t i = start; i < rows->count; i += chunk) leaders[chunks++] = block->places[i];
    negatives_any(key, block->answers->columns, leaders, chunks, each, negatives);
    if (!triples_has_mask(own)) return;
    for (size_t i = start; i < rows->count; i += chunk, negatives += each) {
        bool drawn = own->exclude == EXCLUDE_NONE || exclude(block, i, key, negatives);
        size_t size = MIN(chunk, rows->order->rows - rows->first - i);
        if (!drawn) memset(negatives, 0, each * sizeof *negatives);
        memset((bool *)rows->columns[MASK] + i * each, drawn, size * each);
    }
}

static void mask_known(const struct block *block) {
    const struct row_block *rows = block->rows;
    size_t chunk = (size_t)block->own->chunk_size, each = (size_t)block->own->negatives;
    const uint32_t *negatives = rows->columns[NEGATIVE];
    uint8_t *mask = rows->columns[MASK];
    for (size_t i = 0, in_chunk = rows->first % chunk; i < rows->count; i++, mask += each) {
        if (mask[0]) { /* else nothing was drawn, and the whole row is false */
            pairset_probe_row(block->answers, block->queries[i], negatives, each, (bool *)mask);
            for (size_t j = 0; j < each; j++) mask[j] ^= 1;
        }
        if (++in_chunk == chunk) in_chunk = 0, negatives += each;
    }
}

void triples_fill(const void *plan, const struct row_block *rows) {
    const struct triples_plan *own = plan;
    uint32_t *heads = rows->columns[HEAD], *relations = rows->columns[RELATION],
             *tails = rows->columns[TAIL];
    struct block block;
    start_block(&block, own, rows);
    for (size_t i = 0; i < rows->count; i++) {
        struct triple triple = own->triples[block.places[i]];
        heads[i] = triple.entities[SIDE_HEAD];
        relations[i] = triple.relation;
        tails[i] = triple.entities[SIDE_TAIL];
    }
    bool all = own->negatives == TRIPLES_ALL_NEGATIVES;
    if (own->weights) {
        float *weights = rows->columns[own->weight_column];
        for (size_t i = 0; i < rows->count; i++) weights[i] = own->triple_weights[block.places[i]];
    }
    if (all || own->mask_known || own->exclude == EXCLUDE_KNOWN) find_queries(&block);
    if (all) fill_known(&block);
    if (all || !own->negatives) return;
    fill_chunks(&block);
    if (own->mask_known && own->exclude != EXCLUDE_KNOWN) mask_known(&block);
}
