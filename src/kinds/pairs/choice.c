#include "kinds/pairs/choice.h"

#include "sample/draw.h"
#include "sample/interleave.h"

/* What a draw key is for. Saved states depend on these numbers. */
enum { KEY_LAST_ROUND, KEY_LEFT, KEY_OTHER_GROUP, KEY_RIGHT };

/* Draws uniformly among the numbers below bound, other than taken. */
static uint32_t draw_other(uint64_t key, uint64_t sample, uint32_t bound, uint32_t taken) {
    uint32_t drawn = draw_below(key, sample, bound - 1);
    return drawn + (drawn >= taken);
}

/* Chooses each row's label, and the group of its left side. A round gives every group one turn. The
 * last round may be cut short, so it takes the groups in a shuffled order, which favours none. */
static void choose_groups(const struct pairs_plan *plan, const struct row_block *rows,
                          bool *positive, uint32_t *groups) {
    uint64_t last_turns[SAMPLE_BLOCK]; /* of the rows that are in a short last round */
    size_t last_rows[SAMPLE_BLOCK];
    size_t last_count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t rank; /* among the samples with this label */
        positive[i] = interleave(rows->samples[i], plan->positives, plan->samples, &rank);
        uint64_t total = positive[i] ? plan->positives : plan->samples - plan->positives;
        uint32_t turn = (uint32_t)(rank % plan->group_count);
        uint64_t round_end = rank - turn + plan->group_count;
        groups[i] = turn;
        if (round_end > total) {
            last_turns[last_count] = turn;
            last_rows[last_count] = i;
            last_count++;
        }
    }
    if (last_count == 0) return;

    struct permutation shuffle;
    permutation_init(&shuffle, draw_key(rows->draw_key, KEY_LAST_ROUND), plan->group_count);
    permutation_apply(&shuffle, last_count, last_turns);
    for (size_t i = 0; i < last_count; i++) groups[last_rows[i]] = (uint32_t)last_turns[i];
}

/* Gives each side of each row a position in the split's members. */
static void draw_members(struct choice *choice, const struct pairs_plan *plan,
                         const struct row_block *rows) {
    uint64_t left_key = draw_key(rows->draw_key, KEY_LEFT);
    uint64_t right_key = draw_key(rows->draw_key, KEY_RIGHT);
    uint64_t other_group_key = draw_key(rows->draw_key, KEY_OTHER_GROUP);
    uint32_t groups[SAMPLE_BLOCK];
    choose_groups(plan, rows, choice->positive, groups);

    for (size_t i = 0; i < rows->count; i++) {
        uint64_t sample = rows->samples[i];
        struct pairs_group left_group = plan->groups[groups[i]];
        uint32_t left = draw_below(left_key, sample, left_group.size);
        struct pairs_group right_group = left_group;
        uint32_t right;
        if (choice->positive[i]) {
            right = draw_other(right_key, sample, left_group.size, left);
        } else {
            uint32_t other = draw_other(other_group_key, sample, plan->group_count, groups[i]);
            right_group = plan->groups[other];
            right = draw_below(right_key, sample, right_group.size);
        }
        choice->items[SIDE_LEFT][i] = left_group.first + left;
        choice->items[SIDE_RIGHT][i] = right_group.first + right;
        __builtin_prefetch(&plan->members[left_group.first + left]);
        __builtin_prefetch(&plan->members[right_group.first + right]);
    }
}

void choice_make(struct choice *choice, const struct pairs_plan *plan,
                 const struct row_block *rows) {
    if (plan->shape == SHAPE_ITEMS) {
        for (size_t i = 0; i < rows->count; i++)
            choice->items[SIDE_LEFT][i] = (uint32_t)rows->samples[i];
        return;
    }
    draw_members(choice, plan, rows);
    for (size_t side = 0; side < PAIRS_SIDES; side++) {
        uint32_t *items = choice->items[side];
        for (size_t i = 0; i < rows->count; i++) {
            items[i] = plan->members[items[i]];
            __builtin_prefetch(&plan->starts[items[i]]);
        }
    }
}
