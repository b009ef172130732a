/* fill: the positives of an epoch are spread evenly among its negatives, and each sort takes the
 * categories in turn for its left side. Items, and a negative's other category, are drawn. So both
 * sides of both sorts have one distribution, and neither alone tells the label. */
#include <string.h>

#include "kinds/pairs/pairs.h"
#include "sample/draw.h"
#include "sample/interleave.h"
#include "sample/prefetch.h"

enum { LEFT, RIGHT, SIDES };

/* Each of the first three is a column for each side. The label or the category follows them. */
enum { TOKENS, LENGTH, ITEM, LAST };

/* What a key is for. The numbers are part of the stored order. */
enum { KEY_LAST_ROUND, KEY_LEFT, KEY_OTHER_GROUP, KEY_RIGHT };

static size_t sides_of(const struct pairs_plan *own) {
    return own->shape == SHAPE_PAIRS ? SIDES : 1;
}

/* Uniform among the numbers below bound, but for one. */
static uint32_t draw_other(uint64_t key, uint64_t sample, uint32_t bound, uint32_t taken) {
    uint32_t drawn = draw_below(key, sample, bound - 1);
    return drawn + (drawn >= taken);
}

/* The group of each row's left side. The last round is not whole, and goes to the first of a
 * shuffle. */
static void choose_groups(const struct pairs_plan *own, const struct row_block *rows,
                          bool *positive, uint32_t *groups) {
    uint64_t totals[] = {own->samples - own->positives, own->positives}, late[SAMPLE_BLOCK];
    size_t late_rows[SAMPLE_BLOCK], late_count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t rank;
        positive[i] = interleave(rows->samples[i], own->positives, own->samples, &rank);
        late[late_count] = groups[i] = (uint32_t)(rank % own->group_count);
        late_rows[late_count] = i;
        late_count += rank - groups[i] + own->group_count > totals[positive[i]];
    }
    if (!late_count) return;
    struct permutation shuffle;
    permutation_init(&shuffle, draw_key(rows->draw_key, KEY_LAST_ROUND), own->group_count);
    permutation_apply(&shuffle, late_count, late);
    for (size_t i = 0; i < late_count; i++) groups[late_rows[i]] = (uint32_t)late[i];
}

/* Each row's items, numbered within the split. */
static void choose_items(const struct pairs_plan *own, const struct row_block *rows, bool *positive,
                         uint32_t items[SIDES][SAMPLE_BLOCK]) {
    if (own->shape == SHAPE_ITEMS) {
        for (size_t i = 0; i < rows->count; i++) items[LEFT][i] = (uint32_t)rows->samples[i];
        return;
    }
    uint64_t left_key = draw_key(rows->draw_key, KEY_LEFT),
             right_key = draw_key(rows->draw_key, KEY_RIGHT),
             other_key = draw_key(rows->draw_key, KEY_OTHER_GROUP);
    uint32_t groups[SAMPLE_BLOCK];
    choose_groups(own, rows, positive, groups);
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t sample = rows->samples[i];
        struct pairs_group group = own->groups[groups[i]];
        uint32_t left = draw_below(left_key, sample, group.size);
        __builtin_prefetch(own->members + (items[LEFT][i] = group.first + left));
        if (!positive[i])
            group = own->groups[draw_other(other_key, sample, own->group_count, groups[i])];
        uint32_t right = positive[i] ? draw_other(right_key, sample, group.size, left)
                                     : draw_below(right_key, sample, group.size);
        __builtin_prefetch(own->members + (items[RIGHT][i] = group.first + right));
    }
    for (size_t side = 0; side < SIDES; side++)
        for (size_t i = 0; i < rows->count; i++)
            __builtin_prefetch(own->starts + (items[side][i] = own->members[items[side][i]]));
}

/* An item's length in a batch. Its tokens go to out, unless that is NULL. */
static inline uint32_t take_tokens(const struct pairs_plan *own, uint32_t item, uint32_t *out) {
    const uint32_t *at = own->tokens + own->starts[item],
                   *end = own->tokens + own->starts[item + 1];
    uint32_t length = 0;
    if (own->unknown == UNKNOWN_UNK) {
        length = (uint32_t)MIN(end - at, own->max_length);
        if (out) memcpy(out, at, length * sizeof *out);
        return length;
    }
    for (; at < end && length < own->max_length; at++) {
        if (out && *at != TOKEN_UNKNOWN) out[length] = *at;
        length += *at != TOKEN_UNKNOWN;
    }
    if (out && !length) *out = TOKEN_UNKNOWN; /* models cannot take an empty text */
    return MAX(length, 1);
}

void pairs_row_lengths(const void *plan, const struct row_block *rows, size_t length_id,
                       int64_t *sizes) {
    (void)length_id;
    const struct pairs_plan *own = plan;
    uint32_t items[SIDES][SAMPLE_BLOCK];
    bool positive[SAMPLE_BLOCK];
    choose_items(own, rows, positive, items);
    for (size_t i = 0; i < rows->count; i++) {
        sizes[i] = take_tokens(own, items[LEFT][i], NULL);
        if (own->shape == SHAPE_PAIRS) {
            int64_t right = take_tokens(own, items[RIGHT][i], NULL);
            sizes[i] = MAX(sizes[i], right);
        }
    }
}

static void fill_side(const struct pairs_plan *own, const struct row_block *rows, size_t side,
                      const uint32_t *items) {
    size_t sides = sides_of(own);
    size_t width = rows->widths[TOKENS * sides + side];
    uint32_t *tokens = rows->columns[TOKENS * sides + side],
             *lengths = rows->columns[LENGTH * sides + side],
             *numbers = rows->columns[ITEM * sides + side];
    for (size_t i = 0, asked = 0; i < rows->count; i++) {
        for (; asked < MIN(i + PREFETCH_AHEAD, rows->count); asked++) {
            const uint64_t *start = own->starts + items[asked];
            prefetch_row(own->tokens + *start, MIN(start[1] - *start, width) * sizeof *tokens);
        }
        lengths[i] = take_tokens(own, items[i], tokens + i * width);
        memset(tokens + i * width + lengths[i], TOKEN_PAD, (width - lengths[i]) * sizeof *tokens);
        numbers[i] = own->first_item + items[i];
    }
}

void pairs_fill(const void *plan, const struct row_block *rows) {
    const struct pairs_plan *own = plan;
    uint32_t items[SIDES][SAMPLE_BLOCK];
    bool positive[SAMPLE_BLOCK];
    choose_items(own, rows, positive, items);
    for (size_t side = 0; side < sides_of(own); side++) fill_side(own, rows, side, items[side]);
    void *last = rows->columns[LAST * sides_of(own)];
    for (size_t i = 0; own->categories && i < rows->count; i++) {
        if (own->shape == SHAPE_PAIRS)
            ((float *)last)[i] = positive[i];
        else
            ((uint32_t *)last)[i] = own->categories[items[LEFT][i]];
    }
}
