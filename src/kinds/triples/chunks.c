#include "kinds/triples/chunks.h"

#include <assert.h>

#include "base/sort.h"
#include "sample/draw.h"
#include "sample/negatives.h"
#include "sample/prefetch.h"

struct chunk {
    const struct triples_block *block;
    uint64_t key;
    size_t start;  /* the index of its first row in the block */
    uint64_t size; /* its rows that are not padding */
    /* Either of these may be NULL. */
    uint32_t *negatives;
    bool *mask; /* [size][negatives] */
};

/* The positions of a chunk's rows from the one at index first, up to SAMPLE_BLOCK of them. */
static const uint64_t *positions_from(const struct chunk *chunk, uint64_t first, size_t *count,
                                      uint64_t *room) {
    *count = MIN(chunk->size - first, SAMPLE_BLOCK);
    uint64_t row = chunk->block->rows->first + chunk->start + first;
    return triples_block_positions(chunk->block, row, *count, room);
}

/* Lists the distinct entities that the chunk's negatives replace, ascending, and counts them. */
static uint64_t list_positives(const struct chunk *chunk, uint32_t *entities) {
    const struct triples_block *block = chunk->block;
    assert(chunk->size <= EXCLUDING_CHUNK_LIMIT);
    struct keyed records[2 * EXCLUDING_CHUNK_LIMIT];
    for (uint64_t first = 0; first < chunk->size; first += SAMPLE_BLOCK) {
        uint64_t room[SAMPLE_BLOCK];
        size_t count;
        const uint64_t *positions = positions_from(chunk, first, &count, room);
        for (size_t i = 0; i < count; i++)
            records[first + i] =
                (struct keyed){.key = block->plan->triples[positions[i]].entities[block->side]};
    }
    sort_keyed(records, chunk->size);

    uint64_t distinct = 0;
    for (size_t i = 0; i < chunk->size; i++)
        if (i == 0 || records[i].key != records[i - 1].key)
            entities[distinct++] = (uint32_t)records[i].key;
    return distinct;
}

/* Gives one value to the mask of a part of the negatives, in all of the chunk's rows. */
static void set_mask(const struct chunk *chunk, const struct negatives_part *part, bool value) {
    size_t width = (size_t)chunk->block->plan->negatives;
    for (uint64_t row = 0; row < chunk->size; row++)
        memset(chunk->mask + row * width + part->first, value, part->count);
}

/* Masks, in each row, the negatives of a part that are true answers to that row's query. */
static void mask_answers(const struct chunk *chunk, const struct negatives_part *part) {
    const struct triples_block *block = chunk->block;
    const uint32_t *queries = block->plan->queries[block->side];
    size_t width = (size_t)block->plan->negatives;
    size_t part_size = part->count;
    for (uint64_t first = 0; first < chunk->size; first += SAMPLE_BLOCK) {
        uint64_t room[SAMPLE_BLOCK];
        size_t count;
        const uint64_t *positions = positions_from(chunk, first, &count, room);
        for (size_t i = 0; i < count; i++) {
            uint8_t is_answer[SAMPLE_BLOCK];
            pairset_probe_row(block->answers, queries[positions[i]], part->columns, part_size,
                              (bool *)is_answer);
            uint8_t *mask = (uint8_t *)chunk->mask + (first + i) * width + part->first;
            for (size_t j = 0; j < part_size; j++) mask[j] = is_answer[j] ^ 1;
        }
    }
}

/* Draws a chunk's negatives among the entities that one row of excluded lacks, or among all if that
 * is NULL. If none is left to draw, the negatives are 0 and masked. */
static void draw_chunk(const struct chunk *chunk, const struct pairset *excluded,
                       uint32_t excluded_row) {
    const struct triples_block *block = chunk->block;
    const struct triples_plan *plan = block->plan;
    size_t width = (size_t)plan->negatives;
    bool may_draw_answers = plan->exclude != EXCLUDE_KNOWN;
    uint32_t drawn[SAMPLE_BLOCK];
    struct negatives_part part = {
        .key = chunk->key, .sample = block->positions[chunk->start], .columns = drawn};
    for (; part.first < width; part.first += SAMPLE_BLOCK) {
        part.count = MIN(width - part.first, SAMPLE_BLOCK);
        negatives_any_part(&part, block->answers->columns);
        bool possible = !excluded || negatives_mend(&part, excluded, excluded_row);
        if (!possible) memset(drawn, 0, part.count * sizeof *drawn);
        if (chunk->negatives)
            memcpy(chunk->negatives + part.first, drawn, part.count * sizeof *drawn);

        if (!chunk->mask) continue;
        if (possible && plan->mask_known && may_draw_answers)
            mask_answers(chunk, &part);
        else
            set_mask(chunk, &part, possible);
    }
}

static void draw_without_positives(const struct chunk *chunk) {
    uint32_t positives[EXCLUDING_CHUNK_LIMIT];
    uint64_t offsets[] = {0, list_positives(chunk, positives)};
    struct pairset one_row = {.rows = 1,
                              .columns = chunk->block->answers->columns,
                              .offsets = offsets,
                              .members = positives};
    draw_chunk(chunk, &one_row, 0);
}

static void fill_chunk(const struct chunk *chunk) {
    const struct triples_block *block = chunk->block;
    switch ((enum exclude)block->plan->exclude) {
    case EXCLUDE_NONE: draw_chunk(chunk, NULL, 0); break;
    case EXCLUDE_POSITIVE: draw_without_positives(chunk); break;
    case EXCLUDE_KNOWN: draw_chunk(chunk, block->answers, block->queries[chunk->start]); break;
    }
}

/* Where no draw is tested, those of all the block's chunks are made in one call. */
static void draw_untested(const struct chunk *first) {
    const struct triples_block *block = first->block;
    uint64_t samples[SAMPLE_BLOCK];
    size_t count = 0;
    for (size_t i = first->start; i < block->rows->count; i += (size_t)block->plan->chunk_size)
        samples[count++] = block->positions[i];
    negatives_any(first->key, block->answers->columns, samples, count,
                  (size_t)block->plan->negatives, first->negatives);
}

void chunks_fill(const struct triples_block *block) {
    const struct triples_plan *plan = block->plan;
    const struct row_block *rows = block->rows;
    size_t chunk_size = (size_t)plan->chunk_size;
    size_t width = (size_t)plan->negatives;
    uint32_t *negatives = rows->columns[plan->columns.negative];
    bool *mask = triples_has_mask(plan) ? rows->columns[plan->columns.negative_mask] : NULL;
    if (!negatives && !mask) return;

    struct chunk chunk = {
        .block = block, .key = draw_key(rows->draw_key, block->side), .negatives = negatives};
    /* The block's first rows may belong to a chunk that an earlier block has filled. */
    size_t into_chunk = rows->first % chunk_size;
    if (into_chunk) {
        chunk.start = chunk_size - into_chunk;
        if (negatives) chunk.negatives += width;
    }
    if (!mask && plan->exclude == EXCLUDE_NONE) {
        draw_untested(&chunk);
        return;
    }
    for (; chunk.start < rows->count; chunk.start += chunk_size) {
        chunk.size = MIN(chunk_size, rows->order->rows - rows->first - chunk.start);
        chunk.mask = mask ? mask + chunk.start * width : NULL;
        if (negatives) prefetch_output(chunk.negatives, width * sizeof *negatives);
        if (mask) prefetch_output(chunk.mask, width);
        fill_chunk(&chunk);
        if (negatives) chunk.negatives += width;
    }
}
