#include "batch/read_ahead.h"

#include <assert.h>

#include "store/pages.h"

enum {
    REQUEST_BYTES = 16 << 20,       /* that read_ahead_steps aims at */
    ROW_EXTRA_BYTES = 8 << 10,      /* about what whole pages add to a row that is read alone */
    PIECE_ROWS = 256,               /* in a piece by rows */
    PIECE_BYTES = 4 << 20,          /* in a piece by runs */
    LEAST_RUN_BYTES = 128 << 10,    /* that such a piece reads of one part, if any */
    LONG_RUN_BYTES = 4 * HUGE_PAGE, /* to which reading whole huge pages adds at most a quarter */
};

/* The number of samples that a part has given, over all of its epochs. */
typedef __uint128_t sample_count;

static uint64_t sample_bytes(const struct plan *plan, size_t part) {
    return MAX(plan->parts[part].kind_plan.sample_bytes, 1);
}

static uint64_t largest_sample_bytes(const struct plan *plan) {
    uint64_t largest = 1;
    for (size_t i = 0; i < plan->part_count; i++)
        if (plan_uses_part(plan, i)) largest = MAX(largest, sample_bytes(plan, i));
    return largest;
}

/* No window of the part has more. */
static uint64_t window_samples(const struct plan *plan, size_t part) {
    const struct stream_options *options = &plan->options;
    if (options->shuffle_block == OPTION_UNSET || !plan_uses_part(plan, part)) return 0;
    uint64_t samples = (uint64_t)(options->shuffle_block * options->shuffle_window);
    return MIN(samples, plan->parts[part].kind_plan.samples);
}

bool read_ahead_is_possible(const struct plan *plan) {
    for (size_t i = 0; i < plan->part_count; i++)
        if (!plan->parts[i].kind_plan.locate) return false;
    return !plan->partitioned;
}

bool read_ahead_has_runs(const struct plan *plan) {
    for (size_t i = 0; i < plan->part_count; i++)
        if (plan->parts[i].kind_plan.why_scattered) return false;
    return !plan->options.shuffle || plan->options.shuffle_block != OPTION_UNSET;
}

double read_ahead_window_bytes(const struct plan *plan) {
    double bytes = 0;
    for (size_t i = 0; i < plan->part_count; i++)
        bytes += (double)window_samples(plan, i) * (double)sample_bytes(plan, i);
    return bytes;
}

uint64_t read_ahead_steps(const struct plan *plan, bool by_runs) {
    uint64_t row_bytes = largest_sample_bytes(plan) + (by_runs ? 0 : ROW_EXTRA_BYTES);
    uint64_t step_rows = by_runs ? plan->global_batch : plan->layout.rows;
    return MAX(REQUEST_BYTES / row_bytes / step_rows, 1);
}

uint64_t read_ahead_piece_count(const struct plan *plan, const struct read_ahead *request) {
    if (!request->by_runs) return divide_up(request->steps * plan->layout.rows, PIECE_ROWS);
    uint64_t samples = MIN(request->steps * plan->global_batch, plan->samples);
    double bytes = (double)samples * (double)largest_sample_bytes(plan);
    if (request->is_first) bytes += 2 * read_ahead_window_bytes(plan);
    return (uint64_t)(bytes / PIECE_BYTES) + 1;
}

/* Consecutive positions of one part, within one of its epochs or across several. */
struct stretch {
    const struct plan *plan;
    size_t part;
    sample_count first, end;
    bool in_block_order; /* and not in the order of the batches */

    size_t stage;
    bool has_next_stage;
};

/* Writes the samples of count positions of one epoch. */
static void find_samples(const struct stretch *stretch, struct cursor first, size_t count,
                         uint64_t *samples) {
    const struct plan *plan = stretch->plan;
    struct order order = {.first = first.position};
    struct shuffle shuffle;
    if (plan->options.shuffle) {
        plan_shuffle(plan, first.epoch, plan->parts[stretch->part].kind_plan.samples, &shuffle);
        order.shuffle = &shuffle;
    }
    if (order.shuffle && stretch->in_block_order)
        shuffle_block_order(&shuffle, first.position, count, samples);
    else
        order_samples(&order, 0, count, samples);
}

static bool has_long_runs(const struct stretch *stretch) {
    const struct plan *plan = stretch->plan;
    if (!stretch->in_block_order) return false;
    if (!plan->options.shuffle) return true;
    uint64_t least_block = divide_up(LONG_RUN_BYTES, sample_bytes(plan, stretch->part));
    return (uint64_t)plan->options.shuffle_block >= least_block;
}

static void locate_stretch(void *context) {
    struct stretch *stretch = context;
    const struct kind_plan *kind_plan = &stretch->plan->parts[stretch->part].kind_plan;
    struct pages pages;
    pages_begin(&pages, kind_plan->store, has_long_runs(stretch));
    for (sample_count next = stretch->first; next < stretch->end;) {
        struct cursor cursor = {.epoch = (uint64_t)(next / kind_plan->samples),
                                .position = (uint64_t)(next % kind_plan->samples)};
        uint64_t in_epoch = MIN(kind_plan->samples - cursor.position, SAMPLE_BLOCK);
        size_t count = (size_t)MIN(stretch->end - next, in_epoch);
        uint64_t samples[SAMPLE_BLOCK];
        find_samples(stretch, cursor, count, samples);
        struct row_block block = {.draw_key = plan_draw_key(stretch->plan, cursor.epoch),
                                  .samples = samples,
                                  .count = count};
        stretch->has_next_stage =
            kind_plan->locate(kind_plan->context, &block, stretch->stage, &pages);
        next += count;
    }
    pages_ask(&pages);
}

/* Each stage is done for all the stretches before the next begins, so that the pages which that one
 * waits for are all on their way together. */
static void locate_all(struct stretch *stretches, size_t count) {
    for (size_t stage = 0, left = count; left > 0; stage++) {
        left = 0;
        for (struct stretch *stretch = stretches; stretch < stretches + count; stretch++) {
            if (stage > 0 && !stretch->has_next_stage) continue;
            stretch->stage = stage;
            stretch->has_next_stage = false;
            store_t *store = stretch->plan->parts[stretch->part].version->store;
            store_read(store, locate_stretch, stretch);
            left += stretch->has_next_stage;
        }
    }
}

/* The stretch of just the row at a cursor. */
static struct stretch stretch_of_row(const struct plan *plan, struct cursor cursor) {
    struct stretch stretch = {.plan = plan};
    const struct mixture *mixture = plan->mixture;
    if (mixture) {
        uint64_t in_phase = plan_rows_before(plan, cursor) - mixture->start;
        struct mixed_row mixed = mixer_locate(&mixture->mixer, in_phase);
        stretch.part = mixed.part;
        stretch.first = mixture->counts[mixed.part] + mixed.earlier;
    } else {
        stretch.first = (sample_count)cursor.epoch * plan->samples + cursor.position;
    }
    stretch.end = stretch.first + 1;
    return stretch;
}

static void read_rows(const struct plan *plan, const struct read_ahead *request, uint64_t piece) {
    struct stretch stretches[PIECE_ROWS];
    size_t count = 0;
    uint64_t batch_size = plan->layout.rows;
    uint64_t end = MIN((piece + 1) * PIECE_ROWS, request->steps * batch_size);
    for (uint64_t row = piece * PIECE_ROWS; row < end; row++) {
        struct cursor cursor = request->start;
        cursor.position += row / batch_size * plan->global_batch;
        cursor.position += (uint64_t)plan->options.rank * batch_size + row % batch_size;
        bool is_padding = cursor.position >= plan->samples;
        if (!is_padding) stretches[count++] = stretch_of_row(plan, cursor);
    }
    locate_all(stretches, count);
}

/* Writes how many samples each part has given to all ranks before a cursor. */
static void count_given(const struct plan *plan, struct cursor cursor, sample_count *given) {
    const struct mixture *mixture = plan->mixture;
    if (!mixture) {
        given[0] = (sample_count)cursor.epoch * plan->samples + cursor.position;
        return;
    }
    uint64_t counts[MIXER_PART_LIMIT] = {0};
    mixer_add_counts(&mixture->mixer, plan_rows_before(plan, cursor) - mixture->start, counts);
    for (size_t i = 0; i < plan->part_count; i++) given[i] = mixture->counts[i] + counts[i];
}

/* The first sample of the window that a part is in, once it has given so many. */
static sample_count window_start(const struct plan *plan, size_t part, sample_count given) {
    if (!window_samples(plan, part)) return given;
    uint64_t samples = plan->parts[part].kind_plan.samples;
    uint64_t position = (uint64_t)(given % samples);
    struct shuffle shuffle;
    plan_shuffle(plan, (uint64_t)(given / samples), samples, &shuffle);
    return given - position + shuffle_window_start(&shuffle, position);
}

static sample_count round_up(sample_count value, uint64_t unit) {
    return (value + unit - 1) / unit * unit;
}

/* Each piece has an equal share of each part's samples. The shares end on whole units, so that a
 * part of little weight is read seldom, and not in small bits. */
static void read_runs(const struct plan *plan, const struct read_ahead *request, uint64_t piece) {
    sample_count before[MIXER_PART_LIMIT] = {0};
    sample_count after[MIXER_PART_LIMIT] = {0};
    count_given(plan, request->start, before);
    count_given(plan, plan_advance(plan, request->start, request->steps), after);
    uint64_t pieces = read_ahead_piece_count(plan, request);
    uint64_t unit_bytes = MAX(PIECE_BYTES / plan->part_count, LEAST_RUN_BYTES);

    struct stretch stretches[MIXER_PART_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < plan->part_count; i++) {
        if (!plan_uses_part(plan, i)) continue;
        uint64_t lead = window_samples(plan, i);
        uint64_t unit = divide_up(unit_bytes, sample_bytes(plan, i));
        unit = MIN(unit, plan->parts[i].kind_plan.samples);
        sample_count first =
            request->is_first ? window_start(plan, i, before[i]) : before[i] + lead;
        sample_count size = after[i] + lead - first;
        struct stretch stretch = {.plan = plan,
                                  .part = i,
                                  .first = round_up(first + size * piece / pieces, unit),
                                  .end = round_up(first + size * (piece + 1) / pieces, unit),
                                  .in_block_order = true};
        if (request->is_first && piece == 0) stretch.first = first;
        stretches[count++] = stretch;
    }
    locate_all(stretches, count);
}

void read_ahead_piece(const struct plan *plan, const struct read_ahead *request, uint64_t piece) {
    assert(request->steps > 0 && request->steps <= plan_steps_left(plan, request->start.position));
    if (request->by_runs)
        read_runs(plan, request, piece);
    else
        read_rows(plan, request, piece);
}
