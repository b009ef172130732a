/* fill: sample s of a click log's split is its row s. With keep_negatives, the clicks are spread
 * among the first entries of a shuffle of the other rows. */
#include <string.h>

#include "base/fraction.h"
#include "kinds/clicks/clicks.h"
#include "sample/interleave.h"
#include "sample/prefetch.h"

enum { ROW = GROUP_COUNT, LABEL, WEIGHT };

static void add_ids(struct kind_plan *plan, enum clicks_group group, size_t first) {
    struct clicks_plan *own = plan->own;
    const uint32_t *sizes = store_array(plan->store, "clicks", "sizes", NULL);
    struct kind_column column =
        kind_matrix(clicks_group_names[group], DTYPE_INT32, own->shape.fields[group]);
    for (size_t f = first; own->offsets && f < first + column.width; f++) {
        own->field_offsets[f] = (uint32_t)column.pad;
        column.pad += (int32_t)sizes[f];
    }
    kind_add_column(plan, column);
}

static int plan_subset(struct kind_plan *plan, struct clicks_plan *own, struct error *err) {
    if (plan->split != SPLIT_TRAIN)
        return error_set(
            err, -EINVAL,
            "keep_negatives is for train only, as it would bias a score; leave it out");
    size_t size;
    own->clicks = store_array(plan->store, "train", "clicks", &size);
    own->others = store_array(plan->store, "train", "others", NULL);
    own->click_count = size / sizeof *own->clicks;
    own->other_count = plan->samples - own->click_count;
    plan->samples = own->samples =
        own->click_count + fraction_ceil(own->keep_negatives, own->other_count);
    kind_add_column(plan, (struct kind_column){"weight", .dtype = DTYPE_FLOAT32});
    return 0;
}

int clicks_plan(struct kind_plan *plan, struct error *err) {
    struct clicks_plan *own = plan->own;
    own->shape = *(const struct clicks_shape *)store_array(plan->store, "clicks", "shape", NULL);
    const uint32_t *fields = own->shape.fields;
    own->row_words = fields[GROUP_DEEP] + fields[GROUP_WIDE] + fields[GROUP_DENSE] + 1;
    own->rows = store_array(plan->store, split_names[plan->split], "rows", NULL);
    own->labelled = plan->split != SPLIT_INFER;
    plan->samples = kind_rows_in(plan, plan->split);
    add_ids(plan, GROUP_DEEP, 0);
    add_ids(plan, GROUP_WIDE, fields[GROUP_DEEP]);
    kind_add_column(plan, kind_matrix("dense", DTYPE_FLOAT32, fields[GROUP_DENSE]));
    kind_add_column(plan, (struct kind_column){"row", DTYPE_INT64, .pad = -1});
    if (own->labelled) kind_add_column(plan, (struct kind_column){"label", .dtype = DTYPE_FLOAT32});
    return own->keep_negatives == OPTION_UNSET ? 0 : plan_subset(plan, own, err);
}

static void choose_rows(const struct clicks_plan *own, const struct kind_rows *rows,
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
    permutation_init(&shuffle, rows->key, own->other_count);
    permutation_apply(&shuffle, others, ranks);
    for (size_t i = 0; i < others; i++) places[other_rows[i]] = own->others[ranks[i]];
}

void clicks_fill(const void *plan, const struct kind_rows *rows) {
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
