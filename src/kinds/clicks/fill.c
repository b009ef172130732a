/* fill: sample s of a click log's split is its row s. With keep_negatives, the clicks are spread
 * among the first entries of a shuffle of the other rows. */
#include <string.h>

#include "kinds/clicks/clicks.h"
#include "sample/interleave.h"
#include "sample/prefetch.h"

enum { ROW = GROUP_COUNT, LABEL, WEIGHT };

static void choose_rows(const struct clicks_plan *own, const struct row_block *rows,
                        uint64_t *places) {
    float *weights = rows->columns[WEIGHT];
    uint64_t ranks[SAMPLE_BLOCK], kept = own->samples - own->click_count;
    size_t other_rows[SAMPLE_BLOCK], others = 0;
    float weight = (float)((double)own->other_count / (double)MAX(kept, 1));
    for (size_t i = 0; i < rows->count; i++) {
        bool click = interleave(rows->samples[i], own->click_count, own->samples, &ranks[others]);
        weights[i] = click ? 1 : weight;
        if (click) places[i] = own->clicks[ranks[others]];
        other_rows[others] = i;
        others += !click;
    }
    struct permutation shuffle;
    permutation_init(&shuffle, rows->draw_key, own->other_count);
    permutation_apply(&shuffle, others, ranks);
    for (size_t i = 0; i < others; i++) places[other_rows[i]] = own->others[ranks[i]];
}

void clicks_fill(const void *plan, const struct row_block *rows) {
    const struct clicks_plan *own = plan;
    uint64_t *places = rows->columns[ROW];
    if (own->keep_negatives == OPTION_UNSET)
        memcpy(places, rows->samples, rows->count * sizeof *places);
    else
        choose_rows(own, rows, places);
    size_t words = own->row_words, count = rows->count;
    for (size_t i = 0, asked = 0; i < count; i++) {
        while (asked < MIN(i + PREFETCH_AHEAD, count))
            prefetch_row(own->rows + places[asked++] * words, words * sizeof *own->rows);
        const uint32_t *row = own->rows + places[i] * words, *offsets = own->field_offsets;
        for (size_t group = 0; group < GROUP_COUNT; group++) { /* dense values have offsets of 0 */
            size_t width = own->shape.fields[group];
            uint32_t *restrict out = (uint32_t *)rows->columns[group] + i * width;
            for (size_t f = 0; f < width; f++) out[f] = row[f] + offsets[f];
            row += width, offsets += width;
        }
        if (own->labelled) ((uint32_t *)rows->columns[LABEL])[i] = *row;
    }
}
