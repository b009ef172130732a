#include "daemon/bundle.h"

#include <string.h>

#include "sample/draw.h"
#include "wire/message.h"

/* What a key is for. The numbers are part of the stored order. */
enum { KEY_ORDER = 1, KEY_DRAWS = 2 };

struct epoch {
    const struct plan *plan;
    struct permutation order;
    uint64_t draw_key;
};

/* The positions of one rank's real rows in one step. */
struct slice {
    uint64_t first, count;
};

static uint64_t key_for(uint64_t purpose, int64_t seed, enum split split, uint64_t epoch) {
    return draw_key(draw_key(draw_key(purpose, (uint64_t)seed), split), epoch);
}

static void epoch_init(struct epoch *epoch, const struct plan *plan, uint64_t number) {
    const struct stream_options *options = &plan->options;
    enum split split = plan->of_kind.split;
    epoch->plan = plan;
    epoch->draw_key = split == SPLIT_TRAIN ? key_for(KEY_DRAWS, options->seed, split, number)
                                           : key_for(KEY_DRAWS, options->eval_seed, split, 0);
    permutation_init(&epoch->order, key_for(KEY_ORDER, options->seed, split, number),
                     plan->of_kind.samples);
}

static uint64_t position_of(const struct bundle *bundle, const struct plan *plan, uint64_t batch) {
    return bundle->start.position + batch * plan->global_batch;
}

static struct slice slice_at(const struct plan *plan, uint64_t position) {
    uint64_t samples = plan->of_kind.samples, rows = plan->of_kind.batch_size;
    uint64_t first = MIN(position + (uint64_t)plan->options.rank * rows, samples);
    return (struct slice){first, MIN(rows, samples - first)};
}

/* The samples of a slice's next block, which starts at row. Returns how many. */
static size_t samples_at(const struct epoch *epoch, struct slice slice, uint64_t row,
                         uint64_t *samples) {
    size_t count = MIN(slice.count - row, SAMPLE_BLOCK);
    if (epoch->plan->options.shuffle)
        permutation_range(&epoch->order, slice.first + row, count, samples);
    else
        for (size_t i = 0; i < count; i++) samples[i] = slice.first + row + i;
    return count;
}

static void fill_offsets(const struct epoch *epoch, struct slice slice, size_t column,
                         int64_t *offsets) {
    const struct plan *plan = epoch->plan;
    offsets[0] = 0;
    for (uint64_t row = 0, samples[SAMPLE_BLOCK]; row < slice.count; row += SAMPLE_BLOCK) {
        size_t count = samples_at(epoch, slice, row, samples);
        plan->dataset->kind->size(plan->of_kind.own, column, samples, count, offsets + row + 1);
    }
    for (uint64_t row = 0; row < plan->of_kind.batch_size; row++)
        offsets[row + 1] = offsets[row] + (row < slice.count ? offsets[row + 1] : 0);
}

/* Zeroes the gap after a column, and returns its size with that gap. */
static size_t close_column(char *column, size_t size) {
    memset(column + size, 0, align_up(size, WIRE_ALIGNMENT) - size);
    return align_up(size, WIRE_ALIGNMENT);
}

/* Returns the size of the batch. */
static size_t fill_batch(const struct epoch *epoch, struct slice slice, char *batch) {
    const struct plan *plan = epoch->plan;
    const struct kind_plan *of_kind = &plan->of_kind;
    char *starts[KIND_COLUMN_LIMIT];
    size_t size = plan->fixed_size, rows = of_kind->batch_size;
    for (size_t i = 0; i < of_kind->column_count; i++) {
        size_t row_size = plan_row_size(&of_kind->columns[i]);
        starts[i] = batch + plan->offsets[i];
        if (!of_kind->columns[i].ragged) {
            memset(starts[i] + slice.count * row_size, of_kind->columns[i].pad_byte,
                   (rows - slice.count) * row_size);
            close_column(starts[i], rows * row_size);
            continue;
        }
        int64_t *offsets = (int64_t *)starts[i];
        if (!of_kind->columns[i].beside) fill_offsets(epoch, slice, i, offsets);
        close_column(starts[i], (rows + 1) * sizeof *offsets);
        starts[i] = batch + size;
        size += close_column(starts[i], (size_t)offsets[rows] * row_size);
    }
    memset(batch + plan->valid_offset, true, slice.count);
    memset(batch + plan->valid_offset + slice.count, false, rows - slice.count);
    close_column(batch + plan->valid_offset, rows);

    uint64_t samples[SAMPLE_BLOCK];
    struct kind_rows block = {.key = epoch->draw_key, .samples = samples};
    for (uint64_t row = 0; row < slice.count; row += block.count) {
        block.count = samples_at(epoch, slice, row, samples);
        for (size_t i = 0; i < of_kind->column_count; i++) {
            const struct kind_column *column = &of_kind->columns[i];
            uint64_t before =
                column->ragged ? ((const uint64_t *)(batch + plan->offsets[i]))[row] : row;
            block.columns[i] = starts[i] + before * plan_row_size(column);
        }
        plan->dataset->kind->fill(of_kind->own, &block);
    }
    return size;
}

void bundle_fill(struct bundle *bundle, const struct plan *plan) {
    struct epoch epoch;
    epoch_init(&epoch, plan, bundle->start.epoch);
    bundle->size = 0;
    for (uint64_t i = 0; i < bundle->count; i++)
        bundle->size += fill_batch(&epoch, slice_at(plan, position_of(bundle, plan, i)),
                                   bundle->data + bundle->size);
}

json_t *bundle_header(const struct bundle *bundle, const struct plan *plan) {
    const struct kind_plan *of_kind = &plan->of_kind;
    json_t *steps = json_array(), *global_valid = json_array(), *extents = json_array();
    const char *batch = bundle->data;
    int rc = 0;
    for (uint64_t i = 0; i < bundle->count; i++) {
        uint64_t position = position_of(bundle, plan, i);
        rc |=
            json_array_append_new(steps, json_integer((json_int_t)(position / plan->global_batch)));
        rc |= json_array_append_new(
            global_valid,
            json_integer((json_int_t)MIN(plan->global_batch, of_kind->samples - position)));
        size_t size = plan->fixed_size;
        for (size_t c = 0; c < of_kind->column_count; c++) {
            if (!of_kind->columns[c].ragged) continue;
            int64_t values = ((const int64_t *)(batch + plan->offsets[c]))[of_kind->batch_size];
            rc |= json_array_append_new(extents, json_integer(values));
            size += align_up((size_t)values * plan_row_size(&of_kind->columns[c]), WIRE_ALIGNMENT);
        }
        batch += size;
    }
    json_t *header =
        json_pack("{sIsIsIsbsos{soso}}", "epoch", (json_int_t)bundle->start.epoch, "position",
                  (json_int_t)bundle->start.position, "count", (json_int_t)bundle->count,
                  "ends_epoch", bundle->count == plan_steps_left(plan, bundle->start.position),
                  "extents", extents, "attributes", "step", steps, "global_valid", global_valid);
    if (rc) json_decref(header);
    return rc ? NULL : header;
}

uint64_t bundle_rows(const struct bundle *bundle, const struct plan *plan) {
    uint64_t full = bundle->count - 1;
    return full * plan->of_kind.batch_size + slice_at(plan, position_of(bundle, plan, full)).count;
}
