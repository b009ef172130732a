/* history: the columns that tell which items a row's user has touched. "history" has the latest
 * ones before the row's pair, in order of time, and "seen" has all that a ranking should skip. */
#include <assert.h>

#include "kinds/interactions/values.h"
#include "sample/prefetch.h"

/* The positions [first, end) in one split's pairs. */
struct range {
    uint64_t first;
    uint64_t end;
};

/* In training, a user has seen the training items. In evaluation, those of the earlier splits. */
static size_t seen_set_count(const struct interactions_plan *plan) {
    return MAX(plan->stream_set, 1);
}

/* Only with repeats can a user have seen the row's own item, which a ranking must not skip. */
static bool must_leave_out(const struct interactions_plan *plan, const struct pairset *set,
                           struct pair pair) {
    return plan->keeps_repeats && pairset_has(set, pair.row, pair.column);
}

void interactions_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                              int64_t *lengths) {
    (void)length_id;
    const struct interactions_plan *plan = context;
    for (size_t i = 0; i < rows->count; i++) {
        struct pair pair = plan->pairs[rows->samples[i]];
        lengths[i] = 0;
        for (size_t s = 0; s < seen_set_count(plan); s++) {
            const struct pairset *set = &plan->sets[s];
            lengths[i] += pairset_row_size(set, pair.row) - must_leave_out(plan, set, pair);
        }
    }
}

/* Returns where the copy ends. */
static uint32_t *copy_seen(const struct interactions_plan *plan, const struct pairset *set,
                           struct pair pair, uint32_t *seen) {
    const uint32_t *members = set->members + set->offsets[pair.row];
    size_t size = pairset_row_size(set, pair.row);
    if (!must_leave_out(plan, set, pair)) return mempcpy(seen, members, size * sizeof *seen);
    for (size_t i = 0; i < size; i++)
        if (members[i] != pair.column) *seen++ = members[i];
    return seen;
}

void interactions_fill_seen(const struct interactions_plan *plan, const struct row_block *rows,
                            const struct row_pairs *pairs) {
    uint32_t *seen = rows->columns[plan->columns.seen];
    if (!seen) return;
    for (size_t i = 0; i < rows->count; i++)
        for (size_t s = 0; s < seen_set_count(plan); s++)
            seen = copy_seen(plan, &plan->sets[s], plan->pairs[pairs->positions[i]], seen);
}

/* Ends a range of one split's pairs before the first whose rank is not below the given one. */
static void end_before_rank(struct range *range, const uint32_t *ranks, uint32_t rank) {
    uint64_t low = range->first;
    while (low < range->end) {
        uint64_t middle = (low + range->end) / 2;
        if (ranks[middle] < rank)
            low = middle + 1;
        else
            range->end = middle;
    }
}

static bool splits_overlap_in_time(const struct interactions_plan *plan) {
    return plan->stream_set > 0 && plan->ranks[0];
}

/* Finds the user's pairs that are earlier than the one at position, in each split up to the
 * stream's own, and returns their number. */
static uint64_t find_earlier(const struct interactions_plan *plan, uint32_t user, uint64_t position,
                             struct range *earlier) {
    uint64_t count = 0;
    for (size_t s = 0; s <= plan->stream_set; s++) {
        const uint64_t *offsets = plan->starts[s];
        earlier[s] = (struct range){.first = offsets[user], .end = offsets[user + 1]};
        if (s == plan->stream_set)
            earlier[s].end = position;
        else if (splits_overlap_in_time(plan))
            end_before_rank(&earlier[s], plan->ranks[s], plan->ranks[plan->stream_set][position]);
        count += earlier[s].end - earlier[s].first;
    }
    return count;
}

/* Takes the latest pair off the ranges, of which at least one is not empty. */
static struct event take_latest(const struct interactions_plan *plan, struct range *earlier) {
    assert(plan->stream_set < SPLIT_COUNT);
    size_t latest = 0;
    int64_t latest_rank = -1;
    for (size_t s = 0; s <= plan->stream_set; s++) {
        if (earlier[s].end == earlier[s].first) continue;
        int64_t rank =
            splits_overlap_in_time(plan) ? plan->ranks[s][earlier[s].end - 1] : (int64_t)s;
        if (rank > latest_rank) {
            latest = s;
            latest_rank = rank;
        }
    }
    earlier[latest].end--;
    return (struct event){.set = latest, .position = earlier[latest].end};
}

/* These two write the latest length items of the ranges, the oldest first. */

static void take_split_by_split(const struct interactions_plan *plan, const struct range *earlier,
                                uint32_t *history, size_t length) {
    for (size_t s = plan->stream_set + 1; s-- > 0;) {
        size_t taken = MIN(length, earlier[s].end - earlier[s].first);
        const struct pair *pairs = plan->split_pairs[s] + earlier[s].end - taken;
        length -= taken;
        for (size_t i = 0; i < taken; i++) history[length + i] = pairs[i].column;
    }
}

static void merge_by_rank(const struct interactions_plan *plan, struct range *earlier,
                          uint32_t *history, size_t length) {
    for (; length > 0; length--) {
        struct event event = take_latest(plan, earlier);
        history[length - 1] = plan->split_pairs[event.set][event.position].column;
    }
}

static void put_history_values(const struct interactions_plan *plan, const struct row_block *rows,
                               size_t row, const struct range *ranges, size_t length) {
    struct range earlier[SPLIT_COUNT] = {0};
    memcpy(earlier, ranges, (plan->stream_set + 1) * sizeof *earlier);
    size_t width = (size_t)plan->history;
    values_pad_history(plan, rows, row * width, width - length);
    for (size_t back = 1; back <= length; back++)
        values_put(plan, rows, &plan->columns.history_values, (row + 1) * width - back,
                   take_latest(plan, earlier));
}

/* A short history is padded on the left, with the id after the last item's. */
void interactions_fill_history(const struct interactions_plan *plan, const struct row_block *rows,
                               const struct row_pairs *pairs) {
    uint32_t *histories = rows->columns[plan->columns.history];
    uint32_t pad = plan->sets[0].columns;
    size_t width = (size_t)plan->history;
    uint32_t lengths[SAMPLE_BLOCK];
    for (size_t i = 0; i < rows->count; i++) {
        struct range earlier[SPLIT_COUNT] = {0};
        uint64_t count = find_earlier(plan, pairs->users[i], pairs->positions[i], earlier);
        size_t length = MIN(count, width);
        lengths[i] = (uint32_t)length;
        if (plan->values) put_history_values(plan, rows, i, earlier, length);
        if (!histories) continue;

        uint32_t *history = histories + i * width;
        prefetch_output(history, width * sizeof *history);
        size_t padding = width - length;
        for (size_t j = 0; j < padding; j++) history[j] = pad;
        if (splits_overlap_in_time(plan))
            merge_by_rank(plan, earlier, history + padding, length);
        else
            take_split_by_split(plan, earlier, history + padding, length);
    }
    row_block_put(rows, plan->columns.history_length, lengths, sizeof *lengths);
}
