#include "batch/plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kinds/common/shared_table.h"
#include "wire/message.h"

enum { WORLD_LIMIT = 1 << 24 };

#define COMMON(field) OPTION(struct stream_options, field)

const struct option_spec stream_option_table[] = {
    {COMMON(split), OPTION_TEXT, "train", .help = "train, valid, test or infer"},
    {COMMON(batch_size), OPTION_INT, .help = "rows in a batch of one rank", .min = 1,
     .max = INT64_MAX, .required = true},
    {COMMON(seed), OPTION_INT, "0", .help = "for the order and for training draws",
     .max = INT64_MAX},
    {COMMON(eval_seed), OPTION_INT, "0", .help = "for draws outside train", .max = INT64_MAX},
    {COMMON(shuffle), OPTION_BOOL, .help = "a new order each epoch [true for train]"},
    {COMMON(drop_last), OPTION_BOOL, "false", .help = "drop a last step that is not full"},
    {COMMON(rank), OPTION_INT, "0", .help = "this trainer's number, from 0", .max = WORLD_LIMIT},
    {COMMON(world_size), OPTION_INT, "1", .help = "the number of ranks", .min = 1,
     .max = WORLD_LIMIT},
    {COMMON(job), OPTION_TEXT,
     .help = "groups the ranks in status, and has them checked against each other"},
    {0},
};

static int find_split(const struct version *version, const json_t *options, enum split *split,
                      struct error *err) {
    const json_t *rows = json_object_get(version->info, "rows");
    const char *name = *wire_text(options, "split") ? wire_text(options, "split") : "train";
    struct nearest nearest = {.word = name};
    for (*split = SPLIT_TRAIN; *split < SPLIT_COUNT; ++*split) {
        if (!json_object_get(rows, split_names[*split])) continue;
        nearest_offer(&nearest, split_names[*split]);
        if (strcmp(name, split_names[*split]) != 0) continue;
        if (wire_int(rows, name)) return 0;
        return error_set(err, -EINVAL,
                         "the %s split of dataset '%s' has no rows; check its files or its holdout",
                         name, version->name);
    }
    return error_set(err, -ENOENT,
                     "dataset '%s' has no split '%s'; the nearest is '%s', and its rows are %s (a "
                     "split comes from the holdout, or from a key such as test_path)",
                     version->name, excerpt(span_of(name)).text, nearest.best,
                     options_show(rows).text);
}

int plan_init(struct plan *plan, struct version *version, const json_t *options,
              struct error *err) {
    *plan = (struct plan){version_hold(version),
                          .kind_plan = {.store = version->store, .info = version->info}};
    struct kind_plan *kind_plan = &plan->kind_plan;
    TRY(find_split(version, options, &kind_plan->split, err));
    if (!(kind_plan->own = calloc(1, version->kind->plan_size))) return error_memory(err);
    struct option_group groups[] = {{stream_option_table, &plan->options},
                                    {version->kind->options[kind_plan->split], kind_plan->own}};
    struct option_reading reading = {.noun = "option", .given = options};
    int rc = options_read(&reading, groups, COUNT_OF(groups), err);
    plan->resolved = kind_plan->resolved = reading.resolved;
    TRY(rc);
    if (!json_object_get(plan->resolved, "shuffle"))
        plan->options.shuffle = kind_plan->split == SPLIT_TRAIN;
    if (plan->options.rank >= plan->options.world_size)
        return error_set(err, -EINVAL,
                         "rank %" PRId64 " is not below world_size %" PRId64 "; ranks count from 0",
                         plan->options.rank, plan->options.world_size);
    kind_plan->batch_size = (uint64_t)plan->options.batch_size;
    return 0;
}

/* Places count values after the first *size bytes. A size past the limit stays there, and never
 * wraps. */
static size_t place(size_t *size, uint64_t count, size_t value_size) {
    size_t offset = *size;
    *size += count > BATCH_LIMIT ? BATCH_LIMIT + 1 : align_up(count * value_size, WIRE_ALIGNMENT);
    return offset;
}

static int lay_out(struct plan *plan, struct error *err) {
    const struct kind_plan *kind_plan = &plan->kind_plan;
    uint64_t rows = kind_plan->batch_size;
    size_t varying_size = 0;
    for (size_t i = 0; i < kind_plan->column_count; i++) {
        const struct kind_column *column = &kind_plan->columns[i];
        if (column->beside)
            plan->offsets[i] = plan->offsets[i - 1];
        else if (column->ragged)
            plan->offsets[i] = place(&plan->fixed_size, rows + 1, sizeof(int64_t));
        else if (column->trimmed)
            place(&varying_size, rows, plan_row_size(column));
        else
            plan->offsets[i] =
                place(&plan->fixed_size, plan_column_rows(column, rows), plan_row_size(column));
        if (column->ragged) place(&varying_size, column->most_values, dtype_size(column->dtype));
        plan->varying_columns += plan_varies(column);
    }
    plan->valid_offset = place(&plan->fixed_size, rows, sizeof(bool));
    plan->largest_size = plan->fixed_size + varying_size;
    if (plan->largest_size <= BATCH_LIMIT) return 0;
    return error_set(err, -E2BIG,
                     "a batch of %" PRIu64 " such rows is larger than 256 MiB, the limit; lower "
                     "batch_size, or the options that widen a row",
                     rows);
}

int plan_prepare(struct plan *plan, struct error *err) {
    TRY(plan->version->kind->plan(&plan->kind_plan, err));
    TRY(lay_out(plan, err));
    uint64_t samples = plan->kind_plan.samples;
    plan->global_batch = plan->kind_plan.batch_size * (uint64_t)plan->options.world_size;
    if (samples > PERMUTATION_LIMIT)
        return error_set(err, -E2BIG, "an epoch has more than 2^62 samples, the limit");
    if (plan_steps_left(plan, 0)) return 0;
    return error_set(err, -EINVAL,
                     "an epoch would have no steps: drop_last drops all %" PRIu64
                     " samples, as batch_size x world_size is %" PRIu64
                     "; lower batch_size, or leave drop_last off",
                     samples, plan->global_batch);
}

void plan_free(struct plan *plan) {
    memo_release(&plan->kind_plan);
    free(plan->kind_plan.own);
    json_decref(plan->resolved);
    version_release(&plan->version);
}

static int describe(json_t *columns, json_t *name, enum dtype dtype, json_t *shape) {
    return json_array_append_new(
        columns, json_pack("{sossso}", "name", name, "dtype", dtype_name(dtype), "shape", shape));
}

static json_t *flat(int64_t size) {
    return json_pack("[I]", (json_int_t)size);
}

static json_t *shape_of(const struct kind_column *column, uint64_t batch_size) {
    if (column->ragged) return flat(-1);
    return json_pack(column->matrix ? "[II]" : "[I]",
                     (json_int_t)plan_column_rows(column, batch_size),
                     column->trimmed ? -1 : (json_int_t)column->width);
}

json_t *plan_columns(const struct plan *plan) {
    const struct kind_column *first = plan->kind_plan.columns,
                             *end = first + plan->kind_plan.column_count;
    int64_t rows = plan->options.batch_size;
    json_t *columns = json_array();
    int rc = 0;
    for (const struct kind_column *column = first; column < end; column++) {
        if (!plan_varies(column))
            rc |= describe(columns, json_string(column->name), column->dtype,
                           shape_of(column, (uint64_t)rows));
        else if (column->ragged && !column->beside)
            rc |= describe(columns, json_sprintf("%s_offsets", column->name), DTYPE_INT64,
                           flat(rows + 1));
    }
    rc |= describe(columns, json_string("valid"), DTYPE_BOOL, flat(rows));
    for (const struct kind_column *column = first; column < end; column++)
        if (plan_varies(column))
            rc |= describe(columns, json_string(column->name), column->dtype,
                           shape_of(column, (uint64_t)rows));
    if (rc) json_decref(columns);
    return rc ? NULL : columns;
}

uint64_t plan_steps_left(const struct plan *plan, uint64_t position) {
    uint64_t left = plan->kind_plan.samples - position;
    return plan->options.drop_last ? left / plan->global_batch
                                   : divide_up(left, plan->global_batch);
}

struct cursor plan_advance(const struct plan *plan, struct cursor cursor, uint64_t steps) {
    if (steps >= plan_steps_left(plan, cursor.position))
        return (struct cursor){cursor.epoch + 1, 0};
    return (struct cursor){cursor.epoch, cursor.position + steps * plan->global_batch};
}
