#include "kinds/pairs/choice.h"

#include <assert.h>

#include "sample/draw.h"
#include "sample/interleave.h"

/* What a draw key is for. Saved states depend on these numbers. */
enum { KEY_LAST_ROUND, KEY_LEFT, KEY_OTHER_GROUP, KEY_RIGHT, KEY_LISTED, KEY_NEGATIVE };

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
    bool positive[SAMPLE_BLOCK];
    choose_groups(plan, rows, positive, groups);

    for (size_t i = 0; i < rows->count; i++) {
        uint64_t sample = rows->samples[i];
        struct pairs_group left_group = plan->groups[groups[i]];
        uint32_t left = draw_below(left_key, sample, left_group.size);
        struct pairs_group right_group = left_group;
        uint32_t right;
        if (positive[i]) {
            right = draw_other(right_key, sample, left_group.size, left);
        } else {
            uint32_t other = draw_other(other_group_key, sample, plan->group_count, groups[i]);
            right_group = plan->groups[other];
            right = draw_below(right_key, sample, right_group.size);
        }
        choice->labels[i] = positive[i];
        choice->items[SIDE_LEFT][i] = left_group.first + left;
        choice->items[SIDE_RIGHT][i] = right_group.first + right;
        __builtin_prefetch(&plan->members[left_group.first + left]);
        __builtin_prefetch(&plan->members[right_group.first + right]);
    }
}

static void draw_pairs(struct choice *choice, const struct pairs_plan *plan,
                       const struct row_block *rows) {
    draw_members(choice, plan, rows);
    for (enum pairs_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        uint32_t *items = choice->items[side];
        for (size_t i = 0; i < rows->count; i++) {
            items[i] = plan->members[items[i]];
            __builtin_prefetch(&plan->starts[items[i]]);
        }
    }
}

/* The group of an item's category, or NULL if it has none, as the item is alone in it. */
static const struct pairs_group *find_group(const struct pairs_plan *plan, uint32_t item) {
    uint32_t wanted = plan->categories[item];
    uint32_t low = 0;
    uint32_t high = plan->group_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        uint32_t category = plan->categories[plan->members[plan->groups[middle].first]];
        if (category == wanted) return &plan->groups[middle];
        if (category < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

/* Another item of the same category, or the item itself if there is no other. */
static uint32_t draw_match(const struct pairs_plan *plan, uint64_t key, uint32_t item) {
    const struct pairs_group *group = find_group(plan, item);
    if (!group) return item;
    /* A group's members are ascending, so this skips the item. */
    const uint32_t *drawn = &plan->members[group->first + draw_below(key, item, group->size - 1)];
    return drawn[0] < item ? drawn[0] : drawn[1];
}

static void draw_matches(struct choice *choice, const struct pairs_plan *plan,
                         const struct row_block *rows) {
    uint64_t key = draw_key(rows->draw_key, KEY_RIGHT);
    for (size_t i = 0; i < rows->count; i++) {
        uint32_t item = (uint32_t)rows->samples[i];
        choice->items[SIDE_LEFT][i] = item;
        choice->items[SIDE_RIGHT][i] = draw_match(plan, key, item);
    }
}

static void take_ready_rows(struct choice *choice, const struct pairs_plan *plan,
                            const struct row_block *rows) {
    uint64_t key = draw_key(rows->draw_key, KEY_RIGHT);
    for (size_t i = 0; i < rows->count; i++) __builtin_prefetch(&plan->rows[rows->samples[i]]);
    for (size_t i = 0; i < rows->count; i++) {
        const struct pairs_row *row = &plan->rows[rows->samples[i]];
        uint32_t drawn = draw_below(key, rows->samples[i], row->rights);
        choice->items[SIDE_LEFT][i] = row->left;
        choice->items[SIDE_RIGHT][i] = plan->lists[row->first + drawn];
        choice->labels[i] = row->label;
    }
}

/* Returns how many it took, which is as many as the row has and the plan wants. */
static uint32_t take_listed_negatives(const struct pairs_plan *plan, uint64_t key,
                                      const struct pairs_row *row, uint32_t *items) {
    uint32_t count = MIN(row->negatives, plan->row_negatives);
    if (count == 0) return 0;
    struct permutation shuffle;
    uint64_t positions[NEGATIVE_LIMIT];
    permutation_init(&shuffle, key, row->negatives);
    permutation_range(&shuffle, 0, count, positions);
    const uint32_t *listed = plan->lists + row->first + row->rights;
    for (uint32_t i = 0; i < count; i++) items[i] = listed[positions[i]];
    return count;
}

static void draw_from_other_categories(const struct pairs_plan *plan, uint64_t key, uint32_t left,
                                       uint32_t count, uint32_t *items) {
    const struct pairs_group *own = find_group(plan, left);
    if (!own) {
        assert(plan->member_count == plan->item_count);
        for (uint32_t i = 0; i < count; i++) items[i] = draw_other(key, i, plan->item_count, left);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t drawn = draw_below(key, i, plan->member_count - own->size);
        items[i] = plan->members[drawn < own->first ? drawn : drawn + own->size];
    }
}

void choice_negatives(const struct pairs_plan *plan, uint64_t block_key, uint64_t sample,
                      uint32_t *items) {
    assert(plan->row_negatives <= NEGATIVE_LIMIT);
    uint32_t left = (uint32_t)sample;
    uint32_t taken = 0;
    if (plan->rows) {
        left = plan->rows[sample].left;
        uint64_t key = draw_key(draw_key(block_key, KEY_LISTED), sample);
        taken = take_listed_negatives(plan, key, &plan->rows[sample], items);
    }
    if (taken == plan->row_negatives) return;
    uint64_t key = draw_key(draw_key(block_key, KEY_NEGATIVE), sample);
    draw_from_other_categories(plan, key, left, plan->row_negatives - taken, items + taken);
}

void choice_make(struct choice *choice, const struct pairs_plan *plan,
                 const struct row_block *rows) {
    if (plan->shape == SHAPE_ITEMS) {
        choice->sides = 1;
        for (size_t i = 0; i < rows->count; i++)
            choice->items[SIDE_LEFT][i] = (uint32_t)rows->samples[i];
        return;
    }
    if (plan->rows)
        take_ready_rows(choice, plan, rows);
    else if (plan->shape == SHAPE_CONTRASTIVE)
        draw_matches(choice, plan, rows);
    else
        draw_pairs(choice, plan, rows);

    bool is_triplet = plan->shape == SHAPE_PAIRS && plan->row_negatives;
    choice->sides = is_triplet ? 3 : 2;
    for (size_t i = 0; is_triplet && i < rows->count; i++)
        choice_negatives(plan, rows->draw_key, rows->samples[i], &choice->items[SIDE_NEGATIVE][i]);
}

void choice_locate(const struct pairs_plan *plan, const struct row_block *rows, size_t stage,
                   struct pages *pages) {
    if (plan->shape == SHAPE_ITEMS) return;
    if (plan->rows) {
        for (size_t i = 0; i < rows->count; i++) {
            const struct pairs_row *row = &plan->rows[rows->samples[i]];
            if (stage == 0)
                PAGES_WANT(pages, row, 0, 1);
            else
                PAGES_WANT(pages, plan->lists, row->first, (size_t)row->rights + row->negatives);
        }
    } else if (stage == 0 && plan->shape == SHAPE_CONTRASTIVE) {
        for (size_t i = 0; i < rows->count; i++)
            PAGES_WANT(pages, plan->categories, rows->samples[i], 1);
    } else if (stage == 0) {
        struct choice choice;
        draw_members(&choice, plan, rows);
        for (enum pairs_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++)
            for (size_t i = 0; i < rows->count; i++)
                PAGES_WANT(pages, plan->members, choice.items[side][i], 1);
    }
}
