#include "batch/room.h"

#include "batch/bundle.h"
#include "batch/read_ahead.h"
#include "wire/message.h"

enum {
    /* Batches are measured at up to so many places of an epoch, as far as so many rows allow. */
    MOST_PLACES = 32,
    MEASURED_ROWS = 32768,
    /* The margin is the largest measured batch divided by this. Shuffled batches are much alike. */
    SHUFFLED_MARGIN_DIVISOR = 8,
    ORDERED_MARGIN_DIVISOR = 2,
};

/* Consecutive batches can differ by their attribute, as heads and tails do, so this measures one
 * with each value. */
static size_t largest_from(const struct plan *plan, struct cursor cursor) {
    size_t largest = 0;
    for (size_t i = 0; i < MAX(plan->attribute.count, 1); i++) {
        size_t size = bundle_measure_batch(plan, cursor);
        largest = MAX(largest, size);
        cursor = plan_advance(plan, cursor, 1);
    }
    return largest;
}

size_t room_measure(const struct plan *plan, struct cursor start) {
    if (!plan->layout.varies) return plan->layout.fixed_size;
    uint64_t steps = plan_steps_left(plan, 0);
    uint64_t affordable = MAX(MEASURED_ROWS / plan->layout.rows, 1);
    uint64_t places = MIN(MIN(affordable, steps), MOST_PLACES);
    struct cursor epoch_start = {.epoch = start.epoch};
    size_t largest = largest_from(plan, start);
    for (uint64_t place = 0; place < places; place++) {
        struct cursor cursor = plan_advance(plan, epoch_start, place * (steps / places));
        size_t size = cursor.position == start.position ? 0 : largest_from(plan, cursor);
        largest = MAX(largest, size);
    }
    return largest;
}

size_t room_measure_first(const struct plan *plan, struct cursor start) {
    if (!plan->layout.varies) return plan->layout.fixed_size;
    struct read_ahead request = {.start = start, .steps = 1};
    uint64_t pieces = read_ahead_is_possible(plan) ? read_ahead_piece_count(plan, &request) : 0;
    for (uint64_t piece = 0; piece < pieces; piece++) read_ahead_piece(plan, &request, piece);
    return bundle_measure_batch(plan, start);
}

size_t room_with_margin(const struct plan *plan, size_t largest) {
    if (!plan->layout.varies) return largest;
    size_t divisor = plan->options.shuffle ? SHUFFLED_MARGIN_DIVISOR : ORDERED_MARGIN_DIVISOR;
    return MIN(align_up(largest + largest / divisor, WIRE_ALIGNMENT), BATCH_LIMIT);
}
