/* fill: copies the tokens of each row's items into a batch, cut to max_length and padded. */
#include "kinds/pairs/choice.h"
#include "sample/prefetch.h"

/* The two take_ functions return an item's length in a batch, and write its tokens to out unless
 * that is NULL. */

static uint32_t take_known_tokens(const struct pairs_plan *plan, uint32_t item, uint32_t *out) {
    const uint32_t *token = plan->tokens + plan->starts[item];
    const uint32_t *end = plan->tokens + plan->starts[item + 1];
    uint32_t length = 0;
    for (; token < end && length < plan->max_length; token++) {
        if (*token == TOKEN_UNKNOWN) continue;
        if (out) out[length] = *token;
        length++;
    }
    if (length > 0) return length;
    if (out) out[0] = TOKEN_UNKNOWN; /* models cannot take an empty text */
    return 1;
}

static inline uint32_t take_tokens(const struct pairs_plan *plan, uint32_t item, uint32_t *out) {
    if (plan->unknown == UNKNOWN_DROP) return take_known_tokens(plan, item, out);
    const uint64_t *start = &plan->starts[item];
    uint32_t length = (uint32_t)MIN(start[1] - start[0], (uint64_t)plan->max_length);
    if (out) memcpy(out, plan->tokens + start[0], length * sizeof *out);
    return length;
}

/* Both sides are trimmed to one width, so a row is as long as its longer text. */
void pairs_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                       int64_t *lengths) {
    (void)length_id;
    const struct pairs_plan *plan = context;
    struct choice choice;
    choice_make(&choice, plan, rows);
    for (size_t i = 0; i < rows->count; i++) {
        lengths[i] = 0;
        for (size_t side = 0; side < choice_sides(plan); side++) {
            int64_t length = take_tokens(plan, choice.items[side][i], NULL);
            lengths[i] = MAX(lengths[i], length);
        }
    }
}

static void copy_texts(const struct pairs_plan *plan, const uint32_t *items, size_t count,
                       size_t width, uint32_t *tokens, uint32_t *lengths) {
    size_t prefetched = 0;
    for (size_t i = 0; i < count; i++) {
        for (; prefetched < MIN(i + PREFETCH_AHEAD, count); prefetched++) {
            const uint64_t *start = &plan->starts[items[prefetched]];
            prefetch_row(plan->tokens + start[0], MIN(start[1] - start[0], width) * sizeof *tokens);
        }
        uint32_t *row = tokens + i * width;
        prefetch_output(row, width * sizeof *row);
        lengths[i] = take_tokens(plan, items[i], row);
        memset(row + lengths[i], TOKEN_PAD, (width - lengths[i]) * sizeof *row);
    }
}

static void fill_side(const struct pairs_plan *plan, const struct row_block *rows, size_t side,
                      const uint32_t *items) {
    size_t token_column = plan->columns.tokens[side];
    uint32_t *tokens = rows->columns[token_column];
    uint32_t lengths[SAMPLE_BLOCK];
    if (tokens)
        copy_texts(plan, items, rows->count, rows->widths[token_column], tokens, lengths);
    else
        for (size_t i = 0; i < rows->count; i++) lengths[i] = take_tokens(plan, items[i], NULL);
    row_block_put(rows, plan->columns.length[side], lengths, sizeof *lengths);

    uint32_t *numbers = rows->columns[plan->columns.item[side]];
    for (size_t i = 0; numbers && i < rows->count; i++) numbers[i] = plan->first_item + items[i];
}

void pairs_fill(const void *context, const struct row_block *rows) {
    const struct pairs_plan *plan = context;
    struct choice choice;
    choice_make(&choice, plan, rows);
    for (size_t side = 0; side < choice_sides(plan); side++)
        fill_side(plan, rows, side, choice.items[side]);

    if (plan->shape == SHAPE_PAIRS) {
        float *labels = rows->columns[plan->columns.label];
        for (size_t i = 0; labels && i < rows->count; i++) labels[i] = choice.positive[i];
    } else if (plan->categories) {
        uint32_t *categories = rows->columns[plan->columns.category];
        for (size_t i = 0; categories && i < rows->count; i++)
            categories[i] = plan->categories[choice.items[SIDE_LEFT][i]];
    }
}
