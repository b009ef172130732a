/* fill: sample s of a click log's split is its row s. With keep_negatives, the samples are all the
 * clicks, spread evenly among the first entries of that epoch's shuffle of the non-clicks. */
#include <string.h>

#include "kinds/clicks/clicks.h"
#include "sample/interleave.h"
#include "sample/prefetch.h"

/* For keep_negatives: gives each sample its row and its weight. */
static void downsample(const struct clicks_plan *plan, const struct row_block *rows,
                       uint64_t *row_numbers) {
    float weights[SAMPLE_BLOCK];
    uint64_t kept = plan->samples - plan->click_count;
    float non_click_weight = (float)((double)plan->non_click_count / (double)MAX(kept, 1));

    /* The block's non-clicks are gathered, so that they go through the shuffle in one call. */
    uint64_t ranks[SAMPLE_BLOCK];
    size_t positions[SAMPLE_BLOCK];
    size_t gathered = 0;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t rank;
        bool click = interleave(rows->samples[i], plan->click_count, plan->samples, &rank);
        weights[i] = click ? 1 : non_click_weight;
        if (click) row_numbers[i] = plan->clicks[rank];
        /* A click's entry is overwritten by the next row's. */
        ranks[gathered] = rank;
        positions[gathered] = i;
        gathered += !click;
    }

    row_block_put(rows, plan->columns.weight, weights, sizeof *weights);

    struct permutation shuffle;
    permutation_init(&shuffle, rows->draw_key, plan->non_click_count);
    permutation_apply(&shuffle, gathered, ranks);
    for (size_t i = 0; i < gathered; i++) row_numbers[positions[i]] = plan->non_clicks[ranks[i]];
}

/* Floats are copied as words too: their offset is 0. */
static void copy_rows(const struct clicks_plan *plan, const struct row_block *rows,
                      const uint64_t *row_numbers) {
    uint32_t *groups[GROUP_COUNT];
    for (size_t group = 0; group < GROUP_COUNT; group++)
        groups[group] = rows->columns[plan->columns.groups[group]];
    uint32_t *labels = plan->labelled ? rows->columns[plan->columns.label] : NULL;

    size_t words = plan->row_words;
    size_t count = rows->count;
    size_t prefetched = 0;
    for (size_t i = 0; i < count; i++) {
        for (; prefetched < MIN(i + PREFETCH_AHEAD, count); prefetched++)
            prefetch_row(plan->rows + row_numbers[prefetched] * words, words * sizeof *plan->rows);

        const uint32_t *in = plan->rows + row_numbers[i] * words;
        const uint32_t *offsets = plan->field_offsets;
        for (size_t group = 0; group < GROUP_COUNT; group++) {
            size_t width = plan->shape.fields[group];
            if (groups[group]) {
                uint32_t *restrict out = groups[group] + i * width;
                for (size_t f = 0; f < width; f++) out[f] = in[f] + offsets[f];
            }
            in += width;
            offsets += width;
        }
        if (labels) labels[i] = *in;
    }
}

void clicks_fill(const void *context, const struct row_block *rows) {
    const struct clicks_plan *plan = context;
    uint64_t row_numbers[SAMPLE_BLOCK];
    if (plan->keep_negatives == OPTION_UNSET)
        memcpy(row_numbers, rows->samples, rows->count * sizeof *row_numbers);
    else
        downsample(plan, rows, row_numbers);
    row_block_put(rows, plan->columns.row, row_numbers, sizeof *row_numbers);
    copy_rows(plan, rows, row_numbers);
}
