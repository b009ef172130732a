#include "batch/bundle.h"

#include <string.h>

#include "sample/draw.h"
#include "wire/message.h"

/* What a key is for. The numbers are part of the stored order. */
enum { KEY_ORDER = 1, KEY_DRAWS = 2 };

/* One rank's view of an epoch. */
struct epoch {
    struct permutation shuffle;
    uint64_t draw_key;
};

/* The samples that a rank's rows are taken from. */
struct range {
    uint64_t first, size;
};

static uint64_t key_for(uint64_t purpose, int64_t seed, enum split split, uint64_t epoch) {
    return draw_key(draw_key(draw_key(purpose, (uint64_t)seed), split), epoch);
}

static struct range range_of(const struct plan *plan) {
    uint64_t samples = plan->kind_plan.samples;
    if (!plan->kind_plan.ranged) return (struct range){0, samples};
    uint64_t rank = (uint64_t)plan->options.rank, ranks = (uint64_t)plan->options.world_size;
    uint64_t least = samples / ranks, longer = samples % ranks;
    return (struct range){rank * least + MIN(rank, longer), least + (rank < longer)};
}

static void epoch_init(struct epoch *epoch, const struct plan *plan, uint64_t number) {
    const struct stream_options *options = &plan->options;
    enum split split = plan->kind_plan.split;
    epoch->draw_key = split == SPLIT_TRAIN ? key_for(KEY_DRAWS, options->seed, split, number)
                                           : key_for(KEY_DRAWS, options->eval_seed, split, 0);
    uint64_t key = key_for(KEY_ORDER, options->seed, split, number);
    if (plan->kind_plan.ranged) key = draw_key(key, (uint64_t)options->rank);
    permutation_init(&epoch->shuffle, key, range_of(plan).size);
}

static uint64_t position_of(const struct bundle *bundle, const struct plan *plan, uint64_t batch) {
    return bundle->start.position + batch * plan->global_batch;
}

static size_t turn_at(const struct plan *plan, uint64_t epoch, uint64_t position) {
    size_t count = plan->kind_plan.turns.count;
    return count > 1 ? (epoch + position / plan->global_batch) % count : 0;
}

/* This rank's rows in the step at a position, before any shuffle. With ranges, all ranks have come
 * equally far until the epoch ends. */
static struct order order_at(const struct plan *plan, uint64_t position) {
    struct range range = range_of(plan);
    uint64_t rows = plan->kind_plan.batch_size;
    uint64_t first = plan->kind_plan.ranged ? position / (uint64_t)plan->options.world_size
                                            : position + (uint64_t)plan->options.rank * rows;
    first = MIN(first, range.size);
    return (struct order){NULL, range.first, first, MIN(rows, range.size - first)};
}

/* Moves on to the batch's next block. False if it has no more. */
static bool next_block(struct kind_rows *block, uint64_t *samples) {
    block->first += block->count;
    block->count = MIN(block->order->rows - block->first, SAMPLE_BLOCK);
    order_samples(block->order, block->first, block->count, samples);
    block->samples = samples;
    return block->count;
}

static void fill_offsets(const struct plan *plan, struct kind_rows block, int64_t *offsets) {
    offsets[0] = 0;
    for (uint64_t samples[SAMPLE_BLOCK]; next_block(&block, samples);)
        plan->version->kind->size(plan->kind_plan.own, &block, offsets + block.first + 1);
    for (uint64_t row = 0; row < plan->kind_plan.batch_size; row++)
        offsets[row + 1] = offsets[row] + (row < block.order->rows ? offsets[row + 1] : 0);
}

static uint64_t trimmed_width(const struct plan *plan, struct kind_rows block) {
    int64_t sizes[SAMPLE_BLOCK], width = 1;
    for (uint64_t samples[SAMPLE_BLOCK]; next_block(&block, samples);) {
        plan->version->kind->size(plan->kind_plan.own, &block, sizes);
        for (size_t i = 0; i < block.count; i++) width = MAX(width, sizes[i]);
    }
    return (uint64_t)width;
}

static void pad(const struct kind_column *column, char *start, size_t size) {
    memset(start, column->pad < 0 ? 0xFF : 0, size);
    for (size_t at = 0; column->pad && at < size; at += dtype_size(column->dtype))
        memcpy(start + at, &column->pad, sizeof column->pad);
}

/* Zeroes the gap after a column, and returns its size with that gap. */
static size_t close_column(char *column, size_t size) {
    memset(column + size, 0, align_up(size, WIRE_ALIGNMENT) - size);
    return align_up(size, WIRE_ALIGNMENT);
}

/* Takes a block that has no rows yet, and returns the size of the batch. extents gets the size that
 * varies of each column that has one. */
static size_t fill_batch(const struct plan *plan, struct kind_rows block, char *batch,
                         uint64_t *extents) {
    const struct kind_plan *kind_plan = &plan->kind_plan;
    char *starts[KIND_COLUMN_LIMIT];
    size_t row_sizes[KIND_COLUMN_LIMIT];
    size_t size = plan->fixed_size, rows = kind_plan->batch_size, real = block.order->rows;
    for (size_t i = 0; i < kind_plan->column_count; i++) {
        const struct kind_column *column = &kind_plan->columns[i];
        row_sizes[i] = plan_row_size(column);
        starts[i] = batch + (plan_varies(column) ? size : plan->offsets[i]);
        if (column->ragged) {
            int64_t *offsets = (int64_t *)(batch + plan->offsets[i]);
            if (!column->beside) fill_offsets(plan, block, offsets);
            close_column((char *)offsets, (rows + 1) * sizeof *offsets);
            *extents = (uint64_t)offsets[rows];
            size += close_column(starts[i], *extents++ * row_sizes[i]);
            continue;
        }
        if (column->trimmed) {
            if (!block.trimmed_width) block.trimmed_width = trimmed_width(plan, block);
            *extents++ = block.trimmed_width;
            row_sizes[i] = block.trimmed_width * dtype_size(column->dtype);
        }
        size_t used = plan_column_rows(column, real) * row_sizes[i],
               all = plan_column_rows(column, rows) * row_sizes[i];
        pad(column, starts[i] + used, all - used);
        all = close_column(starts[i], all);
        if (column->trimmed) size += all;
    }
    memset(batch + plan->valid_offset, true, real);
    memset(batch + plan->valid_offset + real, false, rows - real);
    close_column(batch + plan->valid_offset, rows);

    for (uint64_t samples[SAMPLE_BLOCK]; next_block(&block, samples);) {
        for (size_t i = 0; i < kind_plan->column_count; i++) {
            const struct kind_column *column = &kind_plan->columns[i];
            uint64_t before = column->ragged
                                  ? ((const uint64_t *)(batch + plan->offsets[i]))[block.first]
                                  : plan_column_rows(column, block.first + 1) - 1;
            block.columns[i] = starts[i] + before * row_sizes[i];
        }
        plan->version->kind->fill(kind_plan->own, &block);
    }
    return size;
}

size_t bundle_room(const struct plan *plan, uint64_t count) {
    return align_up(count * (plan->largest_size + plan->varying_columns * sizeof(uint64_t)),
                    WIRE_ALIGNMENT);
}

/* They lie past the batches, and are not sent with them. */
static uint64_t *extents_of(const struct bundle *bundle, const struct plan *plan) {
    return (uint64_t *)(bundle->data + bundle->count * plan->largest_size);
}

void bundle_fill(struct bundle *bundle, const struct plan *plan) {
    struct epoch epoch;
    epoch_init(&epoch, plan, bundle->start.epoch);
    bundle->size = 0;
    for (uint64_t i = 0; i < bundle->count; i++) {
        uint64_t position = position_of(bundle, plan, i);
        struct order order = order_at(plan, position);
        if (plan->options.shuffle) order.shuffle = &epoch.shuffle;
        struct kind_rows block = {epoch.draw_key, turn_at(plan, bundle->start.epoch, position),
                                  .order = &order};
        bundle->size += fill_batch(plan, block, bundle->data + bundle->size,
                                   extents_of(bundle, plan) + i * plan->varying_columns);
    }
}

static json_t *attributes_of(const struct bundle *bundle, const struct plan *plan) {
    const struct kind_turns *turns = &plan->kind_plan.turns;
    json_t *steps = json_array(), *global_valid = json_array();
    json_t *taken = turns->name ? json_array() : NULL;
    int rc = 0;
    for (uint64_t i = 0; i < bundle->count; i++) {
        uint64_t position = position_of(bundle, plan, i), left = plan->kind_plan.samples - position;
        rc |=
            json_array_append_new(steps, json_integer((json_int_t)(position / plan->global_batch)));
        rc |= json_array_append_new(global_valid,
                                    json_integer((json_int_t)MIN(plan->global_batch, left)));
        if (turns->name)
            rc |= json_array_append_new(
                taken, json_string(turns->values[turn_at(plan, bundle->start.epoch, position)]));
    }
    json_t *attributes = json_pack("{soso}", "step", steps, "global_valid", global_valid);
    if (turns->name) rc |= json_object_set_new(attributes, turns->name, taken);
    if (rc) json_decref(attributes);
    return rc ? NULL : attributes;
}

json_t *bundle_header(const struct bundle *bundle, const struct plan *plan) {
    json_t *extents = json_array();
    int rc = 0;
    for (uint64_t i = 0; i < bundle->count * plan->varying_columns; i++)
        rc |= json_array_append_new(extents, json_integer((json_int_t)extents_of(bundle, plan)[i]));
    json_t *header =
        json_pack("{sIsIsIsbsoso}", "epoch", (json_int_t)bundle->start.epoch, "position",
                  (json_int_t)bundle->start.position, "count", (json_int_t)bundle->count,
                  "ends_epoch", bundle->count == plan_steps_left(plan, bundle->start.position),
                  "extents", extents, "attributes", attributes_of(bundle, plan));
    if (rc) json_decref(header);
    return rc ? NULL : header;
}

uint64_t bundle_rows(const struct bundle *bundle, const struct plan *plan) {
    uint64_t full = bundle->count - 1;
    return full * plan->kind_plan.batch_size + order_at(plan, position_of(bundle, plan, full)).rows;
}
