/* fill: copies the tokens of each row's items into a batch, cut to max_length and padded. */
#include <assert.h>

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

/* A text that is cut keeps its trailing special tokens. */
static inline uint32_t take_tokens(const struct pairs_plan *plan, uint32_t item, uint32_t *out) {
    if (plan->unknown == UNKNOWN_DROP) return take_known_tokens(plan, item, out);
    const uint64_t *start = &plan->starts[item];
    uint32_t length = (uint32_t)MIN(start[1] - start[0], (uint64_t)plan->max_length);
    if (!out) return length;
    memcpy(out, plan->tokens + start[0], length * sizeof *out);
    for (uint32_t back = 1; back <= plan->specials.trailing; back++)
        out[length - back] = plan->tokens[start[1] - back];
    return length;
}

/* All sides are trimmed to one width, so a row is as long as its longest text. */
void pairs_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                       int64_t *lengths) {
    (void)length_id;
    const struct pairs_plan *plan = context;
    struct choice choice;
    choice_make(&choice, plan, rows);
    for (size_t i = 0; i < rows->count; i++) {
        lengths[i] = 0;
        for (enum pairs_side side = 0; side < choice.sides; side++) {
            int64_t length = take_tokens(plan, choice.items[side][i], NULL);
            lengths[i] = MAX(lengths[i], length);
        }
    }
}

enum { RUN_LIMIT = MAX((int)SAMPLE_BLOCK, (int)NEGATIVE_LIMIT) };

/* Texts that are neighbours in the columns of their side. */
struct text_run {
    const uint32_t *items;
    size_t count;   /* up to RUN_LIMIT */
    size_t first;   /* how many texts of the side come before them in the block */
    size_t per_row; /* how many the side has in a row */
};

/* Where a column's values go, or NULL if the stream lacks the column or has not selected it. */
static void *values_of(const struct row_block *rows, size_t column) {
    return column == NO_COLUMN ? NULL : rows->columns[column];
}

static void pad_tokens(const struct pairs_plan *plan, uint32_t *out, size_t count) {
    uint32_t pad_id = plan->specials.pad_id;
    if (pad_id == 0)
        memset(out, 0, count * sizeof *out);
    else
        for (size_t i = 0; i < count; i++) out[i] = pad_id;
}

static void write_tokens(const struct pairs_plan *plan, struct text_run run, size_t width,
                         uint32_t *tokens, uint32_t *lengths) {
    size_t prefetched = 0;
    for (size_t i = 0; i < run.count; i++) {
        for (; prefetched < MIN(i + PREFETCH_AHEAD, run.count); prefetched++) {
            const uint64_t *start = &plan->starts[run.items[prefetched]];
            prefetch_row(plan->tokens + start[0], MIN(start[1] - start[0], width) * sizeof *tokens);
        }
        uint32_t *text = tokens + (run.first + i) * width;
        prefetch_output(text, width * sizeof *text);
        lengths[i] = take_tokens(plan, run.items[i], text);
        pad_tokens(plan, text + lengths[i], width - lengths[i]);
    }
}

static void write_masks(struct text_run run, const uint32_t *lengths, size_t width,
                        uint32_t *masks) {
    for (size_t i = 0; i < run.count; i++) {
        uint32_t *mask = masks + (run.first + i) * width;
        for (size_t position = 0; position < width; position++)
            mask[position] = position < lengths[i];
    }
}

static void fill_run(const struct pairs_plan *plan, const struct row_block *rows,
                     enum pairs_side side, struct text_run run) {
    assert(run.count <= RUN_LIMIT && run.per_row > 0);
    const struct side_columns *columns = &plan->columns.sides[side];
    uint32_t *tokens = values_of(rows, columns->tokens);
    uint32_t lengths[RUN_LIMIT];
    if (tokens)
        write_tokens(plan, run, rows->widths[columns->tokens] / run.per_row, tokens, lengths);
    else
        for (size_t i = 0; i < run.count; i++) lengths[i] = take_tokens(plan, run.items[i], NULL);
    uint32_t *masks = values_of(rows, columns->mask);
    if (masks) write_masks(run, lengths, rows->widths[columns->mask] / run.per_row, masks);

    uint32_t *lengths_out = values_of(rows, columns->length);
    if (lengths_out) memcpy(lengths_out + run.first, lengths, run.count * sizeof *lengths);
    uint32_t *numbers = values_of(rows, columns->item);
    for (size_t i = 0; numbers && i < run.count; i++)
        numbers[run.first + i] = plan->first_item + run.items[i];
    uint32_t *categories = values_of(rows, columns->category);
    for (size_t i = 0; categories && i < run.count; i++)
        categories[run.first + i] = plan->categories[run.items[i]];
}

static void fill_lists_of_negatives(const struct pairs_plan *plan, const struct row_block *rows) {
    size_t count = plan->row_negatives;
    for (size_t i = 0; i < rows->count; i++) {
        uint32_t items[NEGATIVE_LIMIT];
        choice_negatives(plan, rows->draw_key, rows->samples[i], items);
        struct text_run run = {items, count, .first = i * count, .per_row = count};
        fill_run(plan, rows, SIDE_NEGATIVE, run);
    }
}

void pairs_fill(const void *context, const struct row_block *rows) {
    const struct pairs_plan *plan = context;
    struct choice choice;
    choice_make(&choice, plan, rows);
    for (enum pairs_side side = 0; side < choice.sides; side++)
        fill_run(plan, rows, side,
                 (struct text_run){choice.items[side], rows->count, .per_row = 1});
    if (plan->negatives) fill_lists_of_negatives(plan, rows);

    if (plan->columns.label != NO_COLUMN)
        row_block_put(rows, plan->columns.label, choice.labels, sizeof *choice.labels);
    uint32_t *numbers = values_of(rows, plan->columns.row);
    for (size_t i = 0; numbers && i < rows->count; i++)
        numbers[i] = plan->first_row + (uint32_t)rows->samples[i];
    bool *is_left = values_of(rows, plan->columns.is_left);
    for (size_t i = 0; is_left && i < rows->count; i++)
        is_left[i] = plan->is_left[rows->samples[i]];
}

/* The stages of locating rows that follow those of choosing their items. */
enum { STAGE_STARTS = CHOICE_STAGES, STAGE_TOKENS };

static void locate_text(const struct pairs_plan *plan, enum pairs_side side, uint32_t item,
                        size_t stage, struct pages *pages) {
    if (stage == STAGE_TOKENS) {
        const uint64_t *start = &plan->starts[item];
        uint64_t length = start[1] - start[0];
        if (plan->unknown != UNKNOWN_DROP) length = MIN(length, (uint64_t)plan->max_length);
        PAGES_WANT(pages, plan->tokens, start[0], length);
        PAGES_WANT(pages, plan->tokens, start[1] - plan->specials.trailing,
                   plan->specials.trailing);
        return;
    }
    PAGES_WANT(pages, plan->starts, item, 2);
    if (plan->columns.sides[side].category != NO_COLUMN)
        PAGES_WANT(pages, plan->categories, item, 1);
    if (plan->columns.is_left != NO_COLUMN) PAGES_WANT(pages, plan->is_left, item, 1);
}

bool pairs_locate(const void *context, const struct row_block *rows, size_t stage,
                  struct pages *pages) {
    const struct pairs_plan *plan = context;
    if (stage < CHOICE_STAGES) {
        choice_locate(plan, rows, stage, pages);
        return true;
    }
    struct choice choice;
    choice_make(&choice, plan, rows);
    for (size_t i = 0; i < rows->count; i++) {
        for (enum pairs_side side = 0; side < choice.sides; side++)
            locate_text(plan, side, choice.items[side][i], stage, pages);
        if (!plan->negatives) continue;
        uint32_t items[NEGATIVE_LIMIT];
        choice_negatives(plan, rows->draw_key, rows->samples[i], items);
        for (size_t n = 0; n < plan->row_negatives; n++)
            locate_text(plan, SIDE_NEGATIVE, items[n], stage, pages);
    }
    return stage < STAGE_TOKENS;
}
