#include "kinds/interactions/sequence.h"

#include <assert.h>

#include "base/fraction.h"
#include "kinds/common/planning.h"
#include "kinds/common/shared_table.h"
#include "kinds/interactions/sampler.h"
#include "kinds/interactions/values.h"
#include "sample/draw.h"
#include "sample/prefetch.h"

enum { WINDOWS_AHEAD = 4 }; /* of the one being filled, for prefetching */

/* The part of the draw key for masks. The draws of negatives use other parts. */
#define MASK_DRAW (UINT64_MAX - 1)

/* How many events a place's target is after its input. */
static uint64_t shift_of(const struct interactions_plan *plan) {
    return plan->mask == OPTION_UNSET ? 1 : 0;
}

/* The places in all of a user's windows. */
static uint64_t places_of(const struct interactions_plan *plan, uint32_t user) {
    uint64_t events = interactions_train_size(plan, user);
    uint64_t places = events - MIN(events, shift_of(plan));
    return plan->windows == WINDOWS_LAST ? MIN(places, (uint64_t)plan->history) : places;
}

static void *count_windows(const struct kind_plan *kind_plan) {
    const struct interactions_plan *plan = kind_plan->context;
    uint32_t user_count = plan->sets[0].rows;
    uint64_t *starts = array_zeroed(user_count + 1UL, sizeof *starts);
    for (uint32_t user = 0; starts && user < user_count; user++)
        starts[user + 1] = starts[user] + divide_up(places_of(plan, user), (uint64_t)plan->history);
    return starts;
}

/* One number for everything that the count of windows depends on. */
static double window_rule(const struct interactions_plan *plan) {
    return (double)(plan->history * 4 + plan->windows * 2 + (int64_t)shift_of(plan));
}

struct window {
    uint32_t user;
    uint64_t first; /* the position in the pairs of its first input */
    size_t length;  /* its places that are no padding, of which there is at least one */
};

static struct window find_window(const struct interactions_plan *plan, uint64_t sample) {
    const uint64_t *starts = plan->window_starts;
    uint32_t user = 0; /* the last whose windows start at or before the sample */
    for (uint32_t remaining = plan->sets[0].rows; remaining > 1; remaining -= remaining / 2)
        user += starts[user + remaining / 2] <= sample ? remaining / 2 : 0;
    assert(starts[user] <= sample && sample < starts[user + 1]);

    uint64_t width = (uint64_t)plan->history;
    uint64_t later_places = (starts[user + 1] - 1 - sample) * width;
    uint64_t length = MIN(width, places_of(plan, user) - later_places);
    uint64_t end = plan->starts[0][user + 1] - shift_of(plan) - later_places;
    return (struct window){.user = user, .first = end - length, .length = length};
}

/* Chooses the places to hide, one after another, so that each choice of so many is equally likely
 * (selection sampling; Knuth, TAOCP 3.4.2). */
struct masking {
    uint64_t key;
    uint32_t to_hide, places_left;
};

static struct masking start_masking(const struct interactions_plan *plan,
                                    const struct row_block *rows, size_t row,
                                    const struct window *window) {
    uint64_t rounded = (fraction_floor(plan->mask, 2 * window->length) + 1) / 2;
    return (struct masking){.key =
                                draw_word(draw_key(rows->draw_key, MASK_DRAW), rows->samples[row]),
                            .to_hide = (uint32_t)MAX(rounded, 1),
                            .places_left = (uint32_t)window->length};
}

static bool hides_next(struct masking *masking) {
    bool hides =
        draw_below(masking->key, masking->places_left, masking->places_left) < masking->to_hide;
    masking->to_hide -= hides;
    masking->places_left--;
    return hides;
}

/* Negatives that are still to be drawn. They go to the sampler in whole blocks, across rows. */
struct pending {
    size_t count;
    uint32_t users[SAMPLE_BLOCK];
    uint64_t numbers[SAMPLE_BLOCK];
    /* Where they go, as runs of neighbouring values. */
    struct run {
        uint32_t *out;
        size_t count;
    } runs[SAMPLE_BLOCK];
    size_t run_count;
};

struct block {
    const struct interactions_plan *plan;
    const struct row_block *rows;
    struct pending pending;
};

static void draw_pending(struct block *block) {
    struct pending *pending = &block->pending;
    uint32_t drawn[SAMPLE_BLOCK];
    sampler_draw(block->plan, block->rows->draw_key, pending->users, pending->numbers,
                 pending->count, drawn);
    const uint32_t *next = drawn;
    for (const struct run *run = pending->runs; run < pending->runs + pending->run_count; run++) {
        memcpy(run->out, next, run->count * sizeof *next);
        next += run->count;
    }
    pending->run_count = 0;
    pending->count = 0;
}

/* For the targets at the positions [first, first + count). Draw j for the target at position p has
 * the number p * negatives + j. */
static void queue_negatives(struct block *block, uint32_t user, uint64_t first, size_t count,
                            uint32_t *out) {
    struct pending *pending = &block->pending;
    uint64_t per_place = (uint64_t)block->plan->negatives;
    uint64_t number = first * per_place;
    uint64_t end = number + count * per_place;
    while (number < end) {
        size_t added = MIN(end - number, SAMPLE_BLOCK - pending->count);
        uint32_t *users = pending->users + pending->count;
        uint64_t *numbers = pending->numbers + pending->count;
        for (size_t i = 0; i < added; i++) {
            users[i] = user;
            numbers[i] = number + i;
        }
        pending->runs[pending->run_count++] = (struct run){.out = out, .count = added};
        pending->count += added;
        number += added;
        out += added;
        if (pending->count == SAMPLE_BLOCK) draw_pending(block);
    }
}

/* One row's part of each matrix, from its first place that is no padding. Each may be NULL. */
struct row {
    uint32_t *history, *target, *negative;
    bool *target_mask;
    size_t first_slot; /* for values_put */
};

/* Fills a row of a column with zeros, and returns where the window starts in it. */
static void *clear_row(const struct block *block, size_t column, size_t row, size_t place_bytes,
                       const struct window *window) {
    char *values = block->rows->columns[column];
    if (!values) return NULL;
    size_t width = (size_t)block->plan->history;
    values += row * width * place_bytes;
    memset(values, 0, width * place_bytes);
    return values + (width - window->length) * place_bytes;
}

static struct row start_row(const struct block *block, size_t index, const struct window *window) {
    const struct interactions_plan *plan = block->plan;
    struct row row = {
        .history = clear_row(block, plan->columns.history, index, sizeof(uint32_t), window),
        .target = clear_row(block, plan->columns.target, index, sizeof(uint32_t), window),
        .negative = clear_row(block, plan->columns.negative, index,
                              (size_t)plan->negatives * sizeof(uint32_t), window),
        .target_mask = clear_row(block, plan->columns.target_mask, index, sizeof(bool), window),
    };
    size_t padding = (size_t)plan->history - window->length;
    row.first_slot = index * (size_t)plan->history + padding;
    if (plan->values)
        values_pad_history(plan, block->rows, row.first_slot - padding, (size_t)plan->history);
    uint32_t pad = plan->sets[0].columns;
    for (size_t i = 1; row.history && i <= padding; i++) *(row.history - i) = pad;
    if (sampler_is_saturated(plan, window->user)) row.negative = NULL;
    return row;
}

static void put_values(const struct block *block, const struct row *row,
                       const struct window *window, size_t place) {
    const struct interactions_plan *plan = block->plan;
    struct event event = {.set = 0, .position = window->first + place};
    values_put(plan, block->rows, &plan->columns.history_values, row->first_slot + place, event);
}

static void copy_items(uint32_t *restrict items, const struct pair *restrict pairs, size_t count) {
    for (size_t i = 0; i < count; i++) items[i] = pairs[i].column;
}

static void fill_next_items(struct block *block, const struct row *row,
                            const struct window *window) {
    const struct pair *pairs = block->plan->pairs + window->first;
    size_t length = window->length;
    if (row->history) copy_items(row->history, pairs, length);
    if (row->target) copy_items(row->target, pairs + 1, length);
    if (row->target_mask) memset(row->target_mask, true, length);
    for (size_t i = 0; block->plan->values && i < length; i++) put_values(block, row, window, i);
    if (row->negative)
        queue_negatives(block, window->user, window->first + 1, length, row->negative);
}

static void fill_masked(struct block *block, const struct row *row, const struct window *window,
                        struct masking masking) {
    const struct pair *pairs = block->plan->pairs + window->first;
    uint32_t mask_id = block->plan->sets[0].columns + 1;
    size_t per_place = (size_t)block->plan->negatives;
    for (size_t i = 0; i < window->length; i++) {
        bool hides = hides_next(&masking);
        if (row->history) row->history[i] = hides ? mask_id : pairs[i].column;
        if (!hides && block->plan->values) put_values(block, row, window, i);
        if (!hides) continue;
        if (row->target) row->target[i] = pairs[i].column;
        if (row->target_mask) row->target_mask[i] = true;
        if (row->negative)
            queue_negatives(block, window->user, window->first + i, 1,
                            row->negative + i * per_place);
    }
}

static void fill_sequences(const struct interactions_plan *plan, const struct row_block *rows,
                           struct row_pairs *pairs) {
    struct window windows[SAMPLE_BLOCK];
    uint32_t lengths[SAMPLE_BLOCK];
    bool has_negatives[SAMPLE_BLOCK];
    for (size_t i = 0; i < rows->count; i++) {
        windows[i] = find_window(plan, rows->samples[i]);
        pairs->users[i] = windows[i].user;
        lengths[i] = (uint32_t)windows[i].length;
        has_negatives[i] = !sampler_is_saturated(plan, windows[i].user);
    }

    struct block block;
    block.plan = plan;
    block.rows = rows;
    block.pending.count = 0;
    block.pending.run_count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (i + WINDOWS_AHEAD < rows->count) {
            const struct window *ahead = &windows[i + WINDOWS_AHEAD];
            prefetch_row(plan->pairs + ahead->first, ahead->length * sizeof *plan->pairs);
        }
        struct row row = start_row(&block, i, &windows[i]);
        if (plan->mask == OPTION_UNSET)
            fill_next_items(&block, &row, &windows[i]);
        else
            fill_masked(&block, &row, &windows[i], start_masking(plan, rows, i, &windows[i]));
    }
    if (block.pending.count) draw_pending(&block);
    row_block_put(rows, plan->columns.history_length, lengths, sizeof *lengths);
    row_block_put(rows, plan->columns.has_negatives, has_negatives, sizeof *has_negatives);
    sampler_fill_logged(plan, rows, pairs->users);
}

int sequence_plan(struct kind_plan *plan, struct interactions_plan *stream, struct error *err) {
    if (stream->mask != OPTION_UNSET && stream->sets[0].columns >= INT32_MAX)
        return error_set(err, -E2BIG,
                         "mask needs the id num_items + 1, which does not fit in int32");
    const void *table;
    TRY(shared_table_get(plan, count_windows, window_rule(stream), &table, err));
    stream->window_starts = table;
    plan->samples = stream->window_starts[stream->sets[0].rows];
    if (plan->samples == 0)
        return error_set(err, -EINVAL,
                         "shape=\"sequence\" needs a user with two training events, and this "
                         "dataset has none; check its keys 'user' and 'holdout'");

    uint64_t width = (uint64_t)stream->history;
    stream->fill = fill_sequences;
    stream->columns.target = kind_add_column(plan, "target", DTYPE_INT32, shape_matrix(width));
    stream->columns.target_mask =
        kind_add_column(plan, "target_mask", DTYPE_BOOL, shape_matrix(width));
    stream->columns.negative = kind_add_column(plan, "negative", DTYPE_INT32,
                                               shape_cube(width, (uint64_t)stream->negatives));
    stream->columns.has_negatives =
        kind_add_column(plan, "has_negatives", DTYPE_BOOL, shape_vector());
    return 0;
}
