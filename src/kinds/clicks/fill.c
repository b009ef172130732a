/* fill: sample s of a click log's split is its row s. With keep_negatives, the samples are all the
 * clicks, spread evenly among the first entries of that epoch's shuffle of the non-clicks. */
#include <string.h>

#include "kinds/clicks/clicks.h"
#include "sample/interleave.h"
#include "sample/prefetch.h"

/* For keep_negatives: gives each sample its weight, and the entry of the index that has its row. */
static void downsample(const struct clicks_plan *plan, const struct row_block *rows,
                       const uint64_t **entries, float *weights) {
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
        if (click) entries[i] = &plan->clicks[rank];
        /* A click's entry is overwritten by the next row's. */
        ranks[gathered] = rank;
        positions[gathered] = i;
        gathered += !click;
    }

    struct permutation shuffle;
    permutation_init(&shuffle, rows->draw_key, plan->non_click_count);
    permutation_apply(&shuffle, gathered, ranks);
    for (size_t i = 0; i < gathered; i++) entries[positions[i]] = &plan->non_clicks[ranks[i]];
}

/* A vector that may lie at any word of a row. */
typedef uint32_t four_words __attribute__((vector_size(16), aligned(4), may_alias));
enum { STEP = sizeof(four_words) / sizeof(uint32_t) };

/* out[f] = in[f] + offsets[f]. Groups have few fields, too few for the compiler's own vector loop.
 * The last step may overlap the one before. */
static inline void add_offsets(uint32_t *out, const uint32_t *in, const uint32_t *offsets,
                               size_t width) {
    prefetch_output(out, width * sizeof *out);
    if (width < STEP) {
        for (size_t f = 0; f < width; f++) out[f] = in[f] + offsets[f];
        return;
    }
    size_t last = width - STEP;
    for (size_t f = 0; f < last; f += STEP)
        *(four_words *)(out + f) =
            *(const four_words *)(in + f) + *(const four_words *)(offsets + f);
    *(four_words *)(out + last) =
        *(const four_words *)(in + last) + *(const four_words *)(offsets + last);
}

/* A group of fields that is to be filled. */
struct group_copy {
    uint32_t *out;
    size_t first; /* its first word in a row */
    size_t width;
};

/* Returns the number of groups. */
static size_t list_groups(const struct clicks_plan *plan, const struct row_block *rows,
                          struct group_copy *groups) {
    size_t count = 0;
    size_t first = 0;
    for (size_t group = 0; group < MATRIX_GROUPS; group++) {
        bool has_column = plan->layout == LAYOUT_PADDED || group == GROUP_DENSE;
        uint32_t *out = has_column ? rows->columns[plan->columns.groups[group]] : NULL;
        size_t width = plan->shape.fields[group];
        if (out && width) groups[count++] = (struct group_copy){out, first, width};
        first += width;
    }
    return count;
}

/* Floats are copied as words too: their offset is 0. */
static void copy_rows(const struct clicks_plan *plan, const struct row_block *rows,
                      const uint64_t *row_numbers) {
    struct group_copy groups[MATRIX_GROUPS];
    size_t group_count = list_groups(plan, rows, groups);
    uint32_t *labels = plan->outcome.has_label ? rows->columns[plan->columns.label] : NULL;

    const uint32_t *all = plan->rows;
    size_t words = plan->row_words;
    size_t label_word = plan->label_word;
    size_t count = rows->count;
    for (size_t i = 0; i < MIN(PREFETCH_AHEAD, count); i++)
        prefetch_row(all + row_numbers[i] * words, words * sizeof *all);
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_AHEAD < count)
            prefetch_row(all + row_numbers[i + PREFETCH_AHEAD] * words, words * sizeof *all);
        const uint32_t *row = all + row_numbers[i] * words;
        for (const struct group_copy *group = groups; group < groups + group_count; group++)
            add_offsets(group->out + i * group->width, row + group->first,
                        plan->field_offsets + group->first, group->width);
        if (labels) labels[i] = row[label_word];
    }
}

static const uint32_t *row_at(const struct clicks_plan *plan, uint64_t row_number) {
    return plan->rows + row_number * plan->row_words;
}

/* The bound keeps a damaged index from leading a copy past its row. */
static uint32_t list_length(const struct list_plan *list, const uint32_t *row) {
    return MIN(row[list->length_word], (uint32_t)list->max_length);
}

static void copy_targets(const struct clicks_plan *plan, const struct row_block *rows,
                         const uint64_t *row_numbers) {
    uint32_t *values = rows->columns[plan->columns.targets];
    bool *mask = rows->columns[plan->columns.targets_mask];
    size_t width = plan->outcome.targets;
    for (size_t i = 0; i < rows->count; i++) {
        const uint32_t *targets = row_at(plan, row_numbers[i]) + plan->label_word + 1;
        for (size_t t = 0; t < width; t++) {
            bool present = targets[t] != MISSING_TARGET;
            if (values) values[i * width + t] = present ? targets[t] : 0;
            if (mask) mask[i * width + t] = present;
        }
    }
}

/* A row's own weight is its last word. It multiplies the weight from keep_negatives, if any. */
static void apply_own_weights(const struct clicks_plan *plan, const uint64_t *row_numbers,
                              size_t count, float *weights) {
    bool downsampled = plan->keep_negatives != OPTION_UNSET;
    for (size_t i = 0; i < count; i++) {
        float own;
        memcpy(&own, row_at(plan, row_numbers[i]) + plan->row_words - 1, sizeof own);
        weights[i] = downsampled ? weights[i] * own : own;
    }
}

/* The index pads a list with zeros, as a batch does. */
static void copy_list(const struct clicks_plan *plan, const struct list_plan *list,
                      const struct row_block *rows, const uint64_t *row_numbers) {
    uint32_t *ids = rows->columns[list->ids_column];
    uint32_t *lengths = rows->columns[list->length_column];
    size_t size = list->max_length * sizeof *ids;
    for (size_t i = 0; i < rows->count; i++) {
        const uint32_t *row = row_at(plan, row_numbers[i]);
        if (lengths) lengths[i] = list_length(list, row);
        if (ids) memcpy(ids + i * list->max_length, row + list->first_word, size);
    }
}

/* The rows are taken a few at a time, so that each field writes a whole cache line while those rows
 * are in the nearest cache. */
static void copy_single_ids_by_field(const struct clicks_plan *plan, const struct row_block *rows,
                                     const uint64_t *row_numbers, uint32_t *values) {
    enum { TILE = CACHE_LINE_BYTES / sizeof *values };
    size_t fields = (size_t)plan->shape.fields[GROUP_DEEP] + plan->shape.fields[GROUP_WIDE];
    size_t stride = rows->order->rows;
    for (size_t first = 0; first < rows->count; first += TILE) {
        size_t count = MIN(rows->count - first, TILE);
        const uint32_t *tile[TILE];
        for (size_t i = 0; i < count; i++) tile[i] = row_at(plan, row_numbers[first + i]);
        for (size_t f = 0; f < fields; f++) {
            uint32_t *out = values + f * stride + rows->first + first;
            for (size_t i = 0; i < count; i++) out[i] = tile[i][f];
        }
    }
}

static void copy_jagged(const struct clicks_plan *plan, const struct row_block *rows,
                        const uint64_t *row_numbers) {
    uint32_t *values = rows->columns[plan->columns.values];
    if (!values) return;
    copy_single_ids_by_field(plan, rows, row_numbers, values);
    for (size_t n = 0; n < plan->list_count; n++) {
        const struct list_plan *list = &plan->lists[n];
        uint32_t *out = values + rows->list_starts[n];
        for (size_t i = 0; i < rows->count; i++) {
            const uint32_t *row = row_at(plan, row_numbers[i]);
            size_t length = list_length(list, row);
            memcpy(out, row + list->first_word, length * sizeof *out);
            out += length;
        }
    }
}

/* Gives each sample its row. With keep_negatives, it also gets the weight that undoes that. */
static void find_rows(const struct clicks_plan *plan, const struct row_block *rows,
                      uint64_t *row_numbers, float *weights) {
    if (plan->keep_negatives == OPTION_UNSET) {
        memcpy(row_numbers, rows->samples, rows->count * sizeof *row_numbers);
        return;
    }
    const uint64_t *entries[SAMPLE_BLOCK];
    downsample(plan, rows, entries, weights);
    for (size_t i = 0; i < rows->count; i++) row_numbers[i] = *entries[i];
}

void clicks_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                        int64_t *lengths) {
    const struct clicks_plan *plan = context;
    const struct list_plan *list = &plan->lists[length_id];
    uint64_t row_numbers[SAMPLE_BLOCK];
    float unused_weights[SAMPLE_BLOCK];
    find_rows(plan, rows, row_numbers, unused_weights);
    for (size_t i = 0; i < rows->count; i++) {
        if (i + PREFETCH_AHEAD < rows->count)
            __builtin_prefetch(row_at(plan, row_numbers[i + PREFETCH_AHEAD]) + list->length_word);
        lengths[i] = list_length(list, row_at(plan, row_numbers[i]));
    }
}

void clicks_fill(const void *context, const struct row_block *rows) {
    const struct clicks_plan *plan = context;
    uint64_t row_numbers[SAMPLE_BLOCK];
    float weights[SAMPLE_BLOCK];
    find_rows(plan, rows, row_numbers, weights);
    row_block_put(rows, plan->columns.row, row_numbers, sizeof *row_numbers);
    copy_rows(plan, rows, row_numbers);
    if (plan->outcome.targets) copy_targets(plan, rows, row_numbers);
    if (plan->outcome.has_weight) apply_own_weights(plan, row_numbers, rows->count, weights);
    if (plan->outcome.has_weight || plan->keep_negatives != OPTION_UNSET)
        row_block_put(rows, plan->columns.weight, weights, sizeof *weights);
    if (plan->layout == LAYOUT_JAGGED) {
        copy_jagged(plan, rows, row_numbers);
    } else {
        for (size_t n = 0; n < plan->list_count; n++)
            copy_list(plan, &plan->lists[n], rows, row_numbers);
    }
}

/* With keep_negatives, the rows' numbers come first. */
bool clicks_locate(const void *context, const struct row_block *rows, size_t stage,
                   struct pages *pages) {
    const struct clicks_plan *plan = context;
    float unused_weights[SAMPLE_BLOCK];
    if (plan->keep_negatives != OPTION_UNSET && stage == 0) {
        const uint64_t *entries[SAMPLE_BLOCK];
        downsample(plan, rows, entries, unused_weights);
        for (size_t i = 0; i < rows->count; i++) PAGES_WANT(pages, entries[i], 0, 1);
        return true;
    }
    uint64_t row_numbers[SAMPLE_BLOCK];
    find_rows(plan, rows, row_numbers, unused_weights);
    for (size_t i = 0; i < rows->count; i++)
        PAGES_WANT(pages, row_at(plan, row_numbers[i]), 0, plan->row_words);
    return false;
}
