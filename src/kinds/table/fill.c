/* fill: sample s of a table's split is its row s or, for groups, its query s. */
#include <assert.h>
#include <string.h>

#include "kinds/table/table.h"
#include "sample/draw.h"
#include "sample/prefetch.h"

/* A record, taken apart. Floats are only copied, so they stay words. */
struct record {
    uint32_t label, weight;
    int64_t qid;
    const uint32_t *indices; /* NULL for a run */
    const uint32_t *values;
    size_t count;
};

void table_row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                       int64_t *lengths) {
    (void)length_id;
    const struct table_plan *plan = context;
    for (size_t i = 0; i < rows->count; i++) lengths[i] = plan->sizes[rows->samples[i]];
}

static const uint32_t *start_of(const struct table_plan *plan, uint64_t row) {
    return plan->records + (plan->stride ? row * plan->stride : plan->starts[row]);
}

static inline struct record record_at(const uint32_t *words) {
    assert(words);
    uint32_t head = words[0];
    struct record record = {
        .label = words[1], .weight = FLOAT_ONE_BITS, .count = head & RECORD_LENGTH};
    const uint32_t *next = words + RECORD_FIXED_WORDS;
    if (head & RECORD_WEIGHT) {
        record.weight = *next;
        next++;
    }
    if (head & RECORD_QID) {
        memcpy(&record.qid, next, sizeof record.qid);
        next += RECORD_QID_WORDS;
    }
    if (head & RECORD_SPARSE) {
        record.indices = next;
        next += record.count;
    }
    record.values = next;
    return record;
}

static inline void put_dense(const struct record *record, size_t width, uint32_t *out) {
    prefetch_output(out, width * sizeof *out);
    if (record->indices) {
        for (size_t i = 0; i < width; i++) out[i] = FLOAT_MISSING;
        for (size_t i = 0; i < record->count; i++) out[record->indices[i]] = record->values[i];
    } else {
        memcpy(out, record->values, record->count * sizeof *out);
        for (size_t i = record->count; i < width; i++) out[i] = FLOAT_MISSING;
    }
}

/* Writes the values that are present from index first on, and returns the index after them. Either
 * column may be NULL. */
static size_t put_sparse(const struct record *record, uint32_t *values, uint32_t *indices,
                         size_t first) {
    if (record->indices) {
        if (values) memcpy(values + first, record->values, record->count * sizeof *values);
        if (indices) memcpy(indices + first, record->indices, record->count * sizeof *indices);
        return first + record->count;
    }
    /* A missing value is written too, and overwritten by the next. A run never ends in one. */
    size_t next = first;
    for (uint32_t i = 0; i < record->count; i++) {
        if (values) values[next] = record->values[i];
        if (indices) indices[next] = i;
        next += record->values[i] != FLOAT_MISSING;
    }
    return next;
}

static void fill_single_rows(const struct table_plan *plan, const struct row_block *rows) {
    void *const *columns = rows->columns;
    bool sparse = plan->layout == LAYOUT_SPARSE;
    uint32_t *features = sparse ? NULL : columns[plan->columns.features];
    uint32_t *values = sparse ? columns[plan->columns.values] : NULL;
    uint32_t *indices = sparse ? columns[plan->columns.indices] : NULL;
    uint32_t *labels = plan->shape.has_label ? columns[plan->columns.label] : NULL;
    uint32_t *weights = plan->shape.has_weight ? columns[plan->columns.weight] : NULL;
    int64_t *qids = plan->shape.has_qid ? columns[plan->columns.qid] : NULL;
    row_block_put(rows, plan->columns.row, rows->samples, sizeof *rows->samples);

    size_t count = rows->count;
    const uint32_t *starts[SAMPLE_BLOCK];
    for (size_t i = 0; i < count; i++) starts[i] = start_of(plan, rows->samples[i]);

    size_t width = plan->shape.features;
    size_t prefetched = 0;
    size_t sparse_end = 0;
    for (size_t i = 0; i < count; i++) {
        for (; prefetched < MIN(i + PREFETCH_AHEAD, count); prefetched++)
            prefetch_row(starts[prefetched], plan->mean_size);
        struct record record = record_at(starts[i]);
        if (labels) labels[i] = record.label;
        if (weights) weights[i] = record.weight;
        if (qids) qids[i] = record.qid;
        if (features) put_dense(&record, width, features + i * width);
        if (values || indices) sparse_end = put_sparse(&record, values, indices, sparse_end);
    }
}

/* A block's columns that have an entry for each place of each group. Any of them may be NULL. */
struct item_columns {
    uint32_t *features;
    int64_t *rows;
    uint32_t *labels;
    uint32_t *weights;
    bool *mask;
};

/* The row at a position among those of all queries. */
static uint64_t query_row(const struct table_plan *plan, uint64_t position) {
    return plan->query_rows ? plan->query_rows[position] : position;
}

static void put_item(const struct table_plan *plan, const struct item_columns *out, size_t place,
                     uint64_t row) {
    struct record record = record_at(start_of(plan, row));
    size_t width = plan->shape.features;
    if (out->features) put_dense(&record, width, out->features + place * width);
    if (out->rows) out->rows[place] = (int64_t)row;
    if (out->labels) out->labels[place] = record.label;
    if (out->weights) out->weights[place] = record.weight;
    if (out->mask) out->mask[place] = true;
}

static void put_empty_places(const struct table_plan *plan, const struct item_columns *out,
                             size_t first, size_t count) {
    size_t width = plan->shape.features;
    if (out->features) memset(out->features + first * width, 0, count * width * sizeof(float));
    for (size_t i = 0; out->rows && i < count; i++) out->rows[first + i] = -1;
    if (out->labels) memset(out->labels + first, 0, count * sizeof(float));
    if (out->weights) memset(out->weights + first, 0, count * sizeof(float));
    if (out->mask) memset(out->mask + first, false, count);
}

/* Whether row i of a query is taken. A query of more than max_length rows gives a uniform subset of
 * them, in their order: each is taken with the chance (places left) / (rows left). */
static bool is_taken(uint64_t key, uint64_t i, uint64_t rows_left, uint64_t places_left) {
    return rows_left <= places_left || draw_below_wide(key, i, rows_left) < places_left;
}

/* Fills the max_length places from first_place on. */
static void put_group(const struct table_plan *plan, const struct item_columns *out,
                      size_t first_place, uint64_t query, uint64_t epoch_key) {
    uint64_t start = plan->query_starts[query];
    uint64_t size = plan->query_starts[query + 1] - start;
    uint64_t key = draw_key(epoch_key, query);
    size_t places = (size_t)plan->max_length;
    size_t taken = 0;
    for (uint64_t i = 0; i < size && taken < places; i++) {
        if (!is_taken(key, i, size - i, places - taken)) continue;
        put_item(plan, out, first_place + taken, query_row(plan, start + i));
        taken++;
    }
    assert(taken == MIN(size, places));
    put_empty_places(plan, out, first_place + taken, places - taken);
}

static void fill_groups(const struct table_plan *plan, const struct row_block *rows) {
    void *const *columns = rows->columns;
    const struct item_columns out = {
        .features = columns[plan->columns.features],
        .rows = columns[plan->columns.row],
        .labels = plan->shape.has_label ? columns[plan->columns.label] : NULL,
        .weights = plan->shape.has_weight ? columns[plan->columns.weight] : NULL,
        .mask = columns[plan->columns.items_mask],
    };
    int64_t *qids = columns[plan->columns.qid];
    for (size_t i = 0; i < rows->count; i++) {
        uint64_t query = rows->samples[i];
        put_group(plan, &out, i * (size_t)plan->max_length, query, rows->draw_key);
        uint64_t first_row = query_row(plan, plan->query_starts[query]);
        if (qids) qids[i] = record_at(start_of(plan, first_row)).qid;
    }
}

void table_fill(const void *context, const struct row_block *rows) {
    const struct table_plan *plan = context;
    if (plan->sample_shape == SHAPE_GROUPS)
        fill_groups(plan, rows);
    else
        fill_single_rows(plan, rows);
}

/* The stages of locating a record. One of a table with a stride needs only the first. */
enum { STAGE_START, STAGE_RECORD };

static void locate_record(const struct table_plan *plan, uint64_t row, size_t stage,
                          struct pages *pages) {
    bool is_last = row + 1 == plan->row_count;
    if (plan->stride) {
        PAGES_WANT(pages, plan->records, row * plan->stride, plan->stride);
    } else if (stage == STAGE_START) {
        PAGES_WANT(pages, plan->starts, row, is_last ? 1 : 2);
    } else {
        uint64_t end = is_last ? plan->word_count : plan->starts[row + 1];
        PAGES_WANT(pages, plan->records, plan->starts[row], end - plan->starts[row]);
    }
}

/* The stages of locating a group. Those of its records follow. */
enum { STAGE_QUERY_START, STAGE_QUERY_ROWS, GROUP_STAGES };

static void locate_group(const struct table_plan *plan, uint64_t query, uint64_t epoch_key,
                         size_t stage, struct pages *pages) {
    if (stage == STAGE_QUERY_START) {
        PAGES_WANT(pages, plan->query_starts, query, 2);
        return;
    }
    uint64_t start = plan->query_starts[query];
    uint64_t size = plan->query_starts[query + 1] - start;
    if (stage == STAGE_QUERY_ROWS) {
        if (plan->query_rows) PAGES_WANT(pages, plan->query_rows, start, size);
        return;
    }
    uint64_t key = draw_key(epoch_key, query);
    uint64_t places_left = (uint64_t)plan->max_length;
    for (uint64_t i = 0; i < size && places_left > 0; i++) {
        bool is_item = is_taken(key, i, size - i, places_left);
        places_left -= is_item;
        if (is_item || i == 0) /* the first row gives the qid */
            locate_record(plan, query_row(plan, start + i), stage - GROUP_STAGES, pages);
    }
}

bool table_locate(const void *context, const struct row_block *rows, size_t stage,
                  struct pages *pages) {
    const struct table_plan *plan = context;
    size_t last_stage = plan->stride ? STAGE_START : STAGE_RECORD;
    if (plan->sample_shape == SHAPE_GROUPS) {
        for (size_t i = 0; i < rows->count; i++)
            locate_group(plan, rows->samples[i], rows->draw_key, stage, pages);
        return stage < GROUP_STAGES + last_stage;
    }
    bool wants_sizes = plan->layout == LAYOUT_SPARSE && stage == STAGE_START;
    for (size_t i = 0; i < rows->count; i++) {
        locate_record(plan, rows->samples[i], stage, pages);
        if (wants_sizes) PAGES_WANT(pages, plan->sizes, rows->samples[i], 1);
    }
    return stage < last_stage;
}
