/* pointwise: training rows of a user, an item and a label.
 *
 * Each pair has a group of negatives + 1 consecutive samples. The first is the pair itself, and the
 * others are its negatives. The pairs of saturated users have no negatives, so they are left out of
 * those groups and follow at the end, with one sample each. */
#include "kinds/interactions/interactions.h"
#include "sample/negatives.h"

/* The position in the pairs of a sample that follows all the groups. */
static uint64_t saturated_position(const struct interactions_plan *plan, uint64_t sample) {
    uint64_t index = sample - plan->unsaturated_samples;
    return plan->saturated[index / plan->drawable].first_pair + index % plan->drawable;
}

/* The position in the pairs of a group's pair, which skips those of saturated users. */
static uint64_t group_position(const struct interactions_plan *plan, uint64_t group) {
    size_t low = 0;
    size_t high = plan->saturated_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (plan->saturated[middle].unsaturated_before <= group)
            low = middle + 1;
        else
            high = middle;
    }
    return group + low * plan->drawable;
}

/* Finds the position of each row's pair, and lists the rows by their label: the negatives from the
 * front of by_label, and the positives from its back. Returns the number of negatives. */
static size_t sort_rows(const struct interactions_plan *plan, const struct row_block *rows,
                        uint64_t *positions, uint32_t *by_label) {
    /* The compiler cannot keep these in registers itself, as the stores might change them. */
    const uint64_t *samples = rows->samples;
    const struct run_index *user_runs = plan->user_runs;
    bool any_saturated = plan->saturated_count > 0;
    size_t count = rows->count;

    uint64_t group_size = (uint64_t)plan->negatives + 1;
    uint64_t reciprocal = UINT64_MAX / group_size;
    size_t negatives = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t sample = samples[i];
        /* This is sample / group_size, as long as sample * group_size fits in 64 bits. */
        uint64_t group = (uint64_t)((__uint128_t)(sample + 1) * reciprocal >> 64);
        bool negative = group * group_size != sample;
        uint64_t position = group;
        if (any_saturated) {
            bool in_group = sample < plan->unsaturated_samples;
            negative &= in_group;
            position = in_group ? group_position(plan, group) : saturated_position(plan, sample);
        }
        positions[i] = position;
        __builtin_prefetch(&user_runs[position / RUN_INDEX_PLACES]);

        /* A branch on the label would be unpredictable. So the row goes in the next free entry at
         * both ends, and a later row overwrites the wrong one. */
        size_t positives = i - negatives;
        by_label[negatives] = (uint32_t)i;
        by_label[count - 1 - positives] = (uint32_t)i;
        negatives += negative;
    }
    return negatives;
}

/* The runs stay in the CPU's cache when the pairs do not. */
static void find_users(const struct interactions_plan *plan, size_t count,
                       struct row_pairs *pairs) {
    kernels->find_runs(plan->user_runs, pairs->positions, count, pairs->users);
    if (!plan->user_of_run) return;
    for (size_t i = 0; i < count; i++) pairs->users[i] = plan->user_of_run[pairs->users[i]];
}

static void draw_items(const struct interactions_plan *plan, const struct row_block *rows,
                       const struct row_pairs *pairs, const uint32_t *negative_rows, size_t count,
                       uint32_t *items) {
    uint32_t users[SAMPLE_BLOCK];
    uint64_t samples[SAMPLE_BLOCK];
    for (size_t i = 0; i < count; i++) {
        users[i] = pairs->users[negative_rows[i]];
        samples[i] = rows->samples[negative_rows[i]];
    }
    uint32_t drawn[SAMPLE_BLOCK];
    negatives_draw(plan->sets, plan->weights, rows->draw_key, users, samples, count, drawn);
    for (size_t i = 0; i < count; i++) items[negative_rows[i]] = drawn[i];
}

/* A negative needs only its pair's user, so only the positives read the pairs themselves. */
void interactions_fill_pointwise(const struct interactions_plan *plan, const struct row_block *rows,
                                 struct row_pairs *pairs) {
    uint32_t by_label[SAMPLE_BLOCK];
    size_t negatives = sort_rows(plan, rows, pairs->positions, by_label);
    const uint32_t *positive_rows = by_label + negatives;
    size_t positives = rows->count - negatives;
    const struct pair *all = plan->pairs;
    for (size_t i = 0; i < positives; i++)
        __builtin_prefetch(&all[pairs->positions[positive_rows[i]]]);
    find_users(plan, rows->count, pairs);

    uint32_t *items = rows->columns[plan->columns.item];
    if (items) {
        if (negatives) draw_items(plan, rows, pairs, by_label, negatives, items);
        for (size_t i = 0; i < positives; i++)
            items[positive_rows[i]] = all[pairs->positions[positive_rows[i]]].column;
    }
    float *labels = rows->columns[plan->columns.label];
    if (labels) {
        memset(labels, 0, rows->count * sizeof *labels);
        for (size_t i = 0; i < positives; i++) labels[positive_rows[i]] = 1;
    }
}
