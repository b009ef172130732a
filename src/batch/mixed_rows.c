#include "batch/mixed_rows.h"

#include <assert.h>

/* A kind is quick only on many rows at a time, and a part's rows are scattered over the batch. So
 * narrow rows are filled in a buffer and then copied. Wider ones are not worth the copy. */
enum { BUFFER_BYTES = 32 << 10, MOST_BUFFERED_ROW_BYTES = 1 << 10, VALUE_ALIGNMENT = 8 };

enum { END_OF_LIST = SAMPLE_BLOCK };

/* Up to SAMPLE_BLOCK neighbouring rows of the batch. */
struct mixing {
    const struct plan *plan;
    const struct batch_request *request;
    void *const *columns;
    const uint64_t *widths;
    size_t column_count;  /* of the kind */
    size_t buffered_rows; /* that the buffer holds, or 0 if it is not to be used */

    uint64_t first_row;
    uint16_t next[SAMPLE_BLOCK]; /* for each row: the next of the same part, or END_OF_LIST */
};

/* The rows that one part gives to those, which are consecutive in its own order. */
struct run {
    const struct mixing *mixing;
    size_t part;
    uint64_t earlier; /* the rows that the part has given before them, in all phases */
    size_t count;
    uint16_t first, last; /* among the rows of the mixing */
};

static size_t row_size(const struct mixing *mixing, size_t column) {
    if (!mixing->columns[column]) return 0;
    return mixing->widths[column] * dtype_size(mixing->plan->columns[column].dtype);
}

static void *value_at(const struct mixing *mixing, size_t column, size_t row) {
    if (!mixing->columns[column]) return NULL;
    return (char *)mixing->columns[column] + (mixing->first_row + row) * row_size(mixing, column);
}

/* These two have the kind fill a block, whose rows are listed from row on. They return the row that
 * is next in the list. */

static size_t fill_in_place(const struct mixing *mixing, const void *context,
                            struct row_block block, size_t row) {
    void *columns[COLUMN_LIMIT];
    block.columns = columns;
    for (size_t left = block.count; left > 0; left -= block.count) {
        for (size_t i = 0; i < mixing->column_count; i++) columns[i] = value_at(mixing, i, row);
        for (block.count = 1; block.count < left && mixing->next[row] == row + 1; block.count++)
            row++;
        mixing->plan->kind->fill(context, &block);
        block.samples += block.count;
        row = mixing->next[row];
    }
    return row;
}

/* The constant size lets the compiler copy single values without a call. */
static inline void scatter(const struct mixing *mixing, char *out, const char *values, size_t size,
                           size_t count, size_t row) {
    for (size_t i = 0; i < count; i++, row = mixing->next[row])
        memcpy(out + row * size, values + i * size, size);
}

static size_t fill_through_buffer(const struct mixing *mixing, const void *context,
                                  struct row_block block, size_t row) {
    _Alignas(VALUE_ALIGNMENT) char buffer[BUFFER_BYTES + COLUMN_LIMIT * VALUE_ALIGNMENT];
    void *columns[COLUMN_LIMIT];
    size_t used = 0;
    for (size_t i = 0; i < mixing->column_count; i++) {
        columns[i] = mixing->columns[i] ? buffer + used : NULL;
        used += align_up(block.count * row_size(mixing, i), VALUE_ALIGNMENT);
    }
    assert(used <= sizeof buffer);
    block.columns = columns;
    mixing->plan->kind->fill(context, &block);
    for (size_t i = 0; i < mixing->column_count; i++) {
        size_t size = row_size(mixing, i);
        if (size == sizeof(uint32_t))
            scatter(mixing, value_at(mixing, i, 0), columns[i], sizeof(uint32_t), block.count, row);
        else if (size)
            scatter(mixing, value_at(mixing, i, 0), columns[i], size, block.count, row);
    }
    for (size_t i = 0; i < block.count; i++) row = mixing->next[row];
    return row;
}

/* Takes the run in blocks that each lie within one of the part's own epochs. */
static void fill_run(void *context) {
    const struct run *run = context;
    const struct mixing *mixing = run->mixing;
    const struct plan *plan = mixing->plan;
    const struct kind_plan *kind_plan = &plan->parts[run->part].kind_plan;
    size_t row = run->first;
    for (size_t done = 0; done < run->count;) {
        uint64_t epoch = (run->earlier + done) / kind_plan->samples;
        struct order order = {.first = (run->earlier + done) % kind_plan->samples};
        size_t count = MIN(run->count - done, kind_plan->samples - order.first);
        if (mixing->buffered_rows) count = MIN(count, mixing->buffered_rows);
        struct shuffle shuffle;
        if (plan->options.shuffle) {
            plan_shuffle(plan, epoch, kind_plan->samples, &shuffle);
            order.shuffle = &shuffle;
        }
        uint64_t samples[SAMPLE_BLOCK];
        order.rows = count;
        order_samples(&order, 0, count, samples);
        struct row_block block = {.draw_key = plan_draw_key(plan, epoch),
                                  .attribute = mixing->request->attribute,
                                  .samples = samples,
                                  .count = count,
                                  .order = &order,
                                  .widths = mixing->widths};
        bool is_buffered = mixing->buffered_rows && count > 1;
        row = is_buffered ? fill_through_buffer(mixing, kind_plan->context, block, row)
                          : fill_in_place(mixing, kind_plan->context, block, row);
        done += count;
    }
}

/* Lists the rows of each part that has any, and writes the sources. Returns the number of runs. */
static size_t find_runs(struct mixing *mixing, size_t count, struct run *runs) {
    const struct plan *plan = mixing->plan;
    const struct mixture *mixture = plan->mixture;
    struct cursor cursor = {mixing->request->epoch,
                            mixing->request->order.first + mixing->first_row};
    uint64_t in_phase = plan_rows_before(plan, cursor) - mixture->start;
    int32_t *sources = value_at(mixing, mixing->column_count, 0);
    uint16_t run_of[MIXER_PART_LIMIT] = {0}; /* from 1 */
    size_t run_count = 0;
    for (size_t row = 0; row < count; row++) {
        struct mixed_row mixed = mixer_locate(&mixture->mixer, in_phase + row);
        if (sources) sources[row] = (int32_t)mixed.part;
        if (!run_of[mixed.part]) {
            runs[run_count++] = (struct run){.mixing = mixing,
                                             .part = mixed.part,
                                             .earlier = mixture->counts[mixed.part] + mixed.earlier,
                                             .first = (uint16_t)row,
                                             .last = (uint16_t)row};
            run_of[mixed.part] = (uint16_t)run_count;
        }
        struct run *run = &runs[run_of[mixed.part] - 1];
        mixing->next[run->last] = (uint16_t)row;
        mixing->next[row] = END_OF_LIST;
        run->last = (uint16_t)row;
        run->count++;
    }
    return run_count;
}

void mixed_rows_fill(const struct plan *plan, const struct batch_request *request, uint64_t first,
                     uint64_t end, void *const *columns, const uint64_t *widths) {
    struct mixing mixing;
    mixing.plan = plan;
    mixing.request = request;
    mixing.columns = columns;
    mixing.widths = widths;
    mixing.column_count = plan->layout.column_count - 1;
    size_t size = 0;
    for (size_t i = 0; i < mixing.column_count; i++) size += row_size(&mixing, i);
    mixing.buffered_rows = size <= MOST_BUFFERED_ROW_BYTES ? BUFFER_BYTES / MAX(size, 1) : 0;

    for (mixing.first_row = first; mixing.first_row < end; mixing.first_row += SAMPLE_BLOCK) {
        struct run runs[MIXER_PART_LIMIT];
        size_t run_count = find_runs(&mixing, MIN(end - mixing.first_row, SAMPLE_BLOCK), runs);
        for (size_t i = 0; i < run_count; i++) {
            store_read(plan->parts[runs[i].part].version->store, fill_run, &runs[i]);
            atomic_fetch_add_explicit(&request->part_rows[runs[i].part], runs[i].count,
                                      memory_order_relaxed);
        }
    }
}
