/* pointwise: training rows of a user, an item and a label.
 *
 * Each pair has a group of negatives + 1 consecutive samples. The first is the pair itself, and the
 * others are its negatives. The pairs of saturated users have no negatives, so they are left out of
 * those groups and follow at the end, with one sample each. */
#include "kinds/interactions/sampler.h"

/* The number of saturated users who have at most this many pairs of one sort before them: those of
 * other saturated users, or else those of unsaturated ones. */
static size_t count_saturated_up_to(const struct interactions_plan *plan, uint64_t pairs,
                                    bool of_saturated) {
    size_t low = 0;
    size_t high = plan->saturated_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct saturated_user *user = &plan->saturated[middle];
        uint64_t before = of_saturated ? saturated_pairs_before(user) : user->unsaturated_before;
        if (before <= pairs)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The position in the pairs of a sample that follows all the groups. */
static uint64_t saturated_position(const struct interactions_plan *plan, uint64_t sample) {
    uint64_t index = sample - plan->unsaturated_samples;
    size_t user = count_saturated_up_to(plan, index, true) - 1;
    return plan->saturated[user].unsaturated_before + index;
}

/* The position in the pairs of a group's pair, which skips those of saturated users. */
static uint64_t group_position(const struct interactions_plan *plan, uint64_t group) {
    size_t next = count_saturated_up_to(plan, group, false);
    if (next == plan->saturated_count) return group + plan->saturated_pairs;
    return group + saturated_pairs_before(&plan->saturated[next]);
}

/* Finds the position of each row's pair, and lists the rows by their label. The first sample of a
 * group is the positive. */
static void sort_rows(const struct interactions_plan *plan, const struct row_block *rows,
                      uint64_t *positions, struct group_lists *lists) {
    uint32_t group_size = (uint32_t)plan->negatives + 1;
    if (!plan->saturated_count) {
        kernels->find_groups(rows->samples, rows->count, group_size, positions, lists);
        return;
    }
    lists->first_count = 0;
    lists->other_count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t sample = rows->samples[i];
        bool in_group = sample < plan->unsaturated_samples;
        positions[i] =
            in_group ? group_position(plan, sample / group_size) : saturated_position(plan, sample);
        group_lists_add(lists, i, !in_group || sample % group_size == 0);
    }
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
    sampler_draw(plan, rows->draw_key, users, samples, count, drawn);
    for (size_t i = 0; i < count; i++) items[negative_rows[i]] = drawn[i];
}

/* A negative needs only its pair's user, so only the positives read the pairs themselves. */
void interactions_fill_pointwise(const struct interactions_plan *plan, const struct row_block *rows,
                                 struct row_pairs *pairs) {
    struct group_lists lists;
    sort_rows(plan, rows, pairs->positions, &lists);
    const uint32_t *positive_rows = lists.firsts;
    size_t positives = lists.first_count;
    const struct pair *all = plan->pairs;
    for (size_t i = 0; i < positives; i++)
        __builtin_prefetch(&all[pairs->positions[positive_rows[i]]]);
    find_users(plan, rows->count, pairs);

    uint32_t *items = plan->features ? pairs->items : rows->columns[plan->columns.item];
    if (items) {
        if (lists.other_count)
            draw_items(plan, rows, pairs, lists.others, lists.other_count, items);
        for (size_t i = 0; i < positives; i++)
            items[positive_rows[i]] = all[pairs->positions[positive_rows[i]]].column;
        if (plan->features) row_block_put(rows, plan->columns.item, items, sizeof *items);
    }
    float *labels = rows->columns[plan->columns.label];
    if (labels) {
        memset(labels, 0, rows->count * sizeof *labels);
        for (size_t i = 0; i < positives; i++) labels[positive_rows[i]] = 1;
    }
    sampler_fill_logged(plan, rows, pairs->users);
    bool *is_logged =
        plan->sampler == SAMPLER_LOGGED ? rows->columns[plan->columns.negative_logged] : NULL;
    for (size_t i = 0; is_logged && i < positives; i++) is_logged[positive_rows[i]] = false;
}
