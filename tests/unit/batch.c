/* Batches of a made-up kind that has every shape and dtype, more than any real kind has. Each value
 * is a function of its sample, so a batch can be checked from its description alone. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "batch/bundle.h"
#include "batch/room.h"
#include "kinds/common/planning.h"
#include "unit.h"
#include "wire/message.h"

enum { SAMPLES = 2000, BATCH_SIZE = 1200, CHUNK_SIZE = 3, GREATEST_WIDTH = 9, VECTORS = 40 };
enum { FIRST_LIST, SECOND_LIST, TEXT }; /* length ids */

/* The plan is the kind's context, so that filling can go by the declared columns. */
struct made_up_context {
    const struct kind_plan *plan;
};

static uint64_t length_of(uint64_t sample, size_t length_id) {
    if (length_id == TEXT) return sample < BATCH_SIZE ? sample % GREATEST_WIDTH : sample % 4;
    return (sample + length_id) % (3 + 4 * length_id);
}

static double value_of(uint64_t sample, size_t column, uint64_t index, enum dtype dtype) {
    uint64_t value = sample * 1000 + column * 10 + index;
    return (double)(dtype == DTYPE_BOOL ? value % 3 == 0 : value);
}

static void put(void *values, enum dtype dtype, size_t at, double value) {
    if (dtype == DTYPE_BOOL) ((bool *)values)[at] = value != 0;
    if (dtype == DTYPE_INT32) ((int32_t *)values)[at] = (int32_t)value;
    if (dtype == DTYPE_INT64) ((int64_t *)values)[at] = (int64_t)value;
    if (dtype == DTYPE_FLOAT32) ((float *)values)[at] = (float)value;
}

static int plan_columns(struct kind_plan *plan, struct error *err) {
    (void)err;
    ((struct made_up_context *)plan->context)->plan = plan;
    plan->samples = SAMPLES;
    struct column_shape first_list = shape_ragged(FIRST_LIST);
    struct column_shape second_list = shape_ragged(SECOND_LIST);
    kind_add_column(plan, "first", DTYPE_INT32, first_list);
    kind_add_padded_column(plan, "flags", DTYPE_BOOL, shape_matrix(3), true);
    kind_add_padded_column(plan, "text", DTYPE_INT32, shape_trimmed(TEXT, GREATEST_WIDTH), 7);
    kind_add_column(plan, "second", DTYPE_INT64, second_list);
    kind_add_column(plan, "beside_first", DTYPE_FLOAT32, first_list);
    kind_add_padded_column(plan, "large", DTYPE_INT64, shape_vector(), -0x1p40);
    kind_add_padded_column(plan, "real", DTYPE_FLOAT32, shape_matrix(2), NAN);
    kind_add_padded_column(plan, "shared", DTYPE_INT32, shape_chunked(2, CHUNK_SIZE), -5);
    kind_add_column(plan, "empty", DTYPE_INT32, shape_matrix(0));
    kind_add_padded_column(plan, "cube", DTYPE_INT32, shape_cube(3, 2), -1);
    for (size_t i = 0; i < VECTORS; i++)
        kind_add_padded_column(plan, "vector", DTYPE_FLOAT32, shape_vector(), 0.5);
    return 0;
}

static uint64_t measured_rows;

static void row_lengths(const void *context, const struct row_block *rows, size_t length_id,
                        int64_t *lengths) {
    (void)context;
    measured_rows += rows->count;
    for (size_t i = 0; i < rows->count; i++)
        lengths[i] = (int64_t)length_of(rows->samples[i], length_id);
}

static void fill_column(const struct batch_column *column, size_t index,
                        const struct row_block *rows) {
    const struct column_shape *shape = &column->shape;
    /* A block may start inside a chunk, whose entry an earlier block has filled. */
    size_t at = rows->first % shape->chunk_size ? rows->widths[index] : 0;
    for (size_t i = 0; i < rows->count; i++) {
        if ((rows->first + i) % shape->chunk_size) continue;
        uint64_t sample = rows->samples[i];
        uint64_t count =
            shape->type == SHAPE_RAGGED ? length_of(sample, shape->length_id) : rows->widths[index];
        for (uint64_t j = 0; j < count; j++)
            put(rows->columns[index], column->dtype, at++,
                value_of(sample, index, j, column->dtype));
    }
}

static void fill(const void *context, const struct row_block *rows) {
    const struct kind_plan *plan = ((const struct made_up_context *)context)->plan;
    for (size_t i = 0; i < plan->column_count; i++) fill_column(&plan->columns[i], i, rows);
}

static const struct option_spec no_options[] = {{0}};

static const struct kind made_up_kind = {
    .name = "made_up",
    .options = {no_options},
    .context_size = sizeof(struct made_up_context),
    .plan = plan_columns,
    .row_lengths = row_lengths,
    .fill = fill,
};

static void prepare(struct plan *plan, struct version *version) {
    *version = (struct version){.name = "data",
                                .kind = &made_up_kind,
                                .holders = 1,
                                .info = json_pack("{s{si}}", "rows", "train", SAMPLES)};
    json_t *options = json_pack("{sisb}", "batch_size", BATCH_SIZE, "shuffle", false);
    struct error err;
    assert_int_equal(plan_init(plan, version, options, &err), 0);
    assert_int_equal(plan_prepare(plan, &err), 0);
    json_decref(options);
}

static void release(struct plan *plan, struct version *version) {
    plan_free(plan);
    json_decref((json_t *)version->info);
}

/* The bytes that a batch should have, built one array after another. */
struct expected {
    const struct kind_plan *plan;
    uint64_t first_sample;
    uint64_t real_rows;
    char *bytes;
    size_t size;
    json_t *extents;
};

static void end_array(struct expected *expected, size_t count, enum dtype dtype) {
    expected->size += align_up(count * dtype_size(dtype), WIRE_ALIGNMENT);
}

static void expect_offsets(struct expected *expected, size_t length_id) {
    int64_t *offsets = (int64_t *)(expected->bytes + expected->size);
    for (uint64_t row = 0; row < BATCH_SIZE; row++) {
        bool real = row < expected->real_rows;
        offsets[row + 1] =
            offsets[row] + (int64_t)(real ? length_of(expected->first_sample + row, length_id) : 0);
    }
    end_array(expected, BATCH_SIZE + 1, DTYPE_INT64);
}

static void expect_column(struct expected *expected, size_t index) {
    const struct batch_column *column = &expected->plan->columns[index];
    const struct column_shape *shape = &column->shape;
    uint64_t width = shape->width;
    if (shape->type == SHAPE_CUBE) width *= shape->depth;
    if (shape->type == SHAPE_TRIMMED) width = expected->first_sample ? 3 : GREATEST_WIDTH - 1;
    size_t count = 0;
    for (uint64_t row = 0; row < BATCH_SIZE; row += shape->chunk_size) {
        bool real = row < expected->real_rows;
        uint64_t sample = expected->first_sample + row;
        if (shape->type == SHAPE_RAGGED) width = real ? length_of(sample, shape->length_id) : 0;
        for (uint64_t j = 0; j < width; j++)
            put(expected->bytes + expected->size, column->dtype, count++,
                real ? value_of(sample, index, j, column->dtype) : column->pad);
    }
    end_array(expected, count, column->dtype);
    if (shape->type == SHAPE_TRIMMED)
        json_array_append_new(expected->extents, json_integer((json_int_t)width));
    if (shape->type == SHAPE_RAGGED)
        json_array_append_new(expected->extents, json_integer((json_int_t)count));
}

static void expect_batch(struct expected *expected, uint64_t first_sample) {
    expected->first_sample = first_sample;
    expected->real_rows = MIN(BATCH_SIZE, SAMPLES - first_sample);
    expect_offsets(expected, FIRST_LIST);
    expect_column(expected, 1);
    expect_offsets(expected, SECOND_LIST);
    for (size_t i = 5; i < expected->plan->column_count; i++) expect_column(expected, i);
    memset(expected->bytes + expected->size, true, expected->real_rows);
    end_array(expected, BATCH_SIZE, DTYPE_BOOL);
    expect_column(expected, 0);
    for (size_t i = 2; i < 5; i++) expect_column(expected, i);
}

/* A bundle of the epoch's two batches, in memory of just their size less missing_bytes. */
static struct bundle new_bundle(const struct plan *plan, size_t missing_bytes) {
    size_t size = bundle_measure_batch(plan, (struct cursor){0}) +
                  bundle_measure_batch(plan, (struct cursor){.position = BATCH_SIZE});
    struct bundle bundle = {.count = 2,
                            .data = aligned_alloc(WIRE_ALIGNMENT, size - missing_bytes),
                            .capacity = size - missing_bytes,
                            .scratch = malloc(bundle_scratch_size(plan, 2))};
    memset(bundle.data, 0xA5, bundle.capacity); /* so that any byte left unwritten shows */
    return bundle;
}

static void check_and_free(struct bundle *bundle, const struct plan *plan, uint64_t batches) {
    struct expected expected = {.plan = &plan->parts[0].kind_plan,
                                .bytes = calloc(1, bundle->capacity),
                                .extents = json_array()};
    for (uint64_t batch = 0; batch < batches; batch++) expect_batch(&expected, batch * BATCH_SIZE);
    assert_int_equal(bundle->count, batches);
    assert_int_equal(bundle->size, expected.size);
    assert_memory_equal(bundle->data, expected.bytes, expected.size);
    json_t *header = bundle_header(bundle, plan);
    assert_true(json_equal(json_object_get(header, "extents"), expected.extents));
    json_decref(header);
    json_decref(expected.extents);
    free(expected.bytes);
    free(bundle->data);
    free(bundle->scratch);
}

UNIT(every_shape_and_dtype_is_placed_and_padded) {
    struct version version;
    struct plan plan;
    prepare(&plan, &version);
    struct bundle bundle = new_bundle(&plan, 0);
    bundle_fill(&bundle, &plan);
    assert_int_equal(bundle.size, bundle.capacity);
    check_and_free(&bundle, &plan, 2);
    release(&plan, &version);
}

UNIT(rows_may_be_filled_in_any_pieces_and_backwards) {
    struct version version;
    struct plan plan;
    prepare(&plan, &version);
    for (uint64_t piece = 1; piece < BATCH_SIZE; piece = 3 * piece + 1) {
        struct bundle bundle = new_bundle(&plan, 0);
        bundle_begin(&bundle, &plan);
        while (bundle_start_batch(&bundle, &plan))
            for (uint64_t end = bundle_batch_rows(&bundle); end > 0; end -= MIN(piece, end))
                bundle_fill_rows(&bundle, &plan, end - MIN(piece, end), end);
        check_and_free(&bundle, &plan, 2);
    }
    release(&plan, &version);
}

UNIT(a_bundle_ends_before_a_batch_that_does_not_fit) {
    struct version version;
    struct plan plan;
    prepare(&plan, &version);
    struct bundle bundle = new_bundle(&plan, WIRE_ALIGNMENT);
    bundle_fill(&bundle, &plan);
    assert_int_equal(bundle.size + bundle.overflow, bundle.capacity + WIRE_ALIGNMENT);
    check_and_free(&bundle, &plan, 1);
    release(&plan, &version);
}

UNIT(sizing_a_stream_takes_no_pass_over_its_samples) {
    struct version version;
    struct plan plan;
    measured_rows = 0;
    prepare(&plan, &version);
    assert_int_equal(measured_rows, 0);
    plan.samples = UINT64_C(1) << 40;
    size_t room = room_with_margin(&plan, room_measure(&plan, (struct cursor){0}));
    assert_in_range(measured_rows, 1, 200000);
    size_t first_batch = bundle_measure_batch(&plan, (struct cursor){0});
    assert_in_range(room, first_batch, 2 * first_batch);
    release(&plan, &version);
}

static void assert_described(const json_t *columns, size_t index, const char *expected) {
    char *text = json_dumps(json_array_get(columns, index), JSON_COMPACT);
    for (char *quote = strchr(text, '"'); quote; quote = strchr(quote, '"')) *quote = '\'';
    assert_string_equal(text, expected);
    free(text);
}

UNIT(columns_are_described_in_the_order_sent) {
    struct version version;
    struct plan plan;
    prepare(&plan, &version);
    json_t *columns = layout_describe(&plan.layout);
    size_t valid = 8 + VECTORS;
    assert_int_equal(json_array_size(columns), valid + 5);
    assert_described(columns, 0, "{'name':'first_offsets','dtype':'int64','shape':[1201]}");
    assert_described(columns, 1, "{'name':'flags','dtype':'bool','shape':[1200,3]}");
    assert_described(columns, 2, "{'name':'second_offsets','dtype':'int64','shape':[1201]}");
    assert_described(columns, 5, "{'name':'shared','dtype':'int32','shape':[400,2]}");
    assert_described(columns, 7,
                     "{'name':'cube','dtype':'int32','shape':[1200,6],'row_shape':[3,2]}");
    assert_described(columns, valid, "{'name':'valid','dtype':'bool','shape':[1200]}");
    assert_described(columns, valid + 1, "{'name':'first','dtype':'int32','shape':[-1]}");
    assert_described(columns, valid + 2, "{'name':'text','dtype':'int32','shape':[1200,-1]}");
    assert_described(columns, valid + 3, "{'name':'second','dtype':'int64','shape':[-1]}");
    assert_described(columns, valid + 4, "{'name':'beside_first','dtype':'float32','shape':[-1]}");
    json_decref(columns);
    release(&plan, &version);
}

UNIT(a_size_that_would_wrap_is_refused) {
    struct batch_column column = {
        .name = "wide", .dtype = DTYPE_INT64, .shape = shape_matrix(UINT64_C(1) << 60)};
    struct batch_layout layout;
    struct error err;
    assert_int_equal(layout_init(&layout, &column, 1, 16, NULL, &err), -E2BIG);
    layout_free(&layout);
    column.shape = shape_cube(UINT64_C(1) << 32, UINT64_C(1) << 32);
    assert_int_equal(layout_init(&layout, &column, 1, 16, NULL, &err), -E2BIG);
    layout_free(&layout);
}

UNIT_MAIN(cmocka_unit_test(every_shape_and_dtype_is_placed_and_padded),
          cmocka_unit_test(rows_may_be_filled_in_any_pieces_and_backwards),
          cmocka_unit_test(a_bundle_ends_before_a_batch_that_does_not_fit),
          cmocka_unit_test(sizing_a_stream_takes_no_pass_over_its_samples),
          cmocka_unit_test(columns_are_described_in_the_order_sent),
          cmocka_unit_test(a_size_that_would_wrap_is_refused))
