#include "batch/plan.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kinds/common/planning.h"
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
    {COMMON(select), OPTION_LIST, .help = "the columns to fill and send, beside valid [all]"},
    {0},
};

/* The split is found before the other options are read, since it decides which there are. */
static int find_split(const struct version *version, const json_t *options, enum split *found,
                      struct error *err) {
    const json_t *rows = json_object_get(version->info, "rows");
    const char *name = wire_text(options, "split");
    if (!*name) name = split_names[SPLIT_TRAIN];
    struct nearest nearest = {.word = name};
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++) {
        if (!json_object_get(rows, split_names[split])) continue;
        nearest_offer(&nearest, split_names[split]);
        if (strcmp(name, split_names[split]) != 0) continue;
        *found = split;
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

static int read_options(struct plan *plan, const json_t *options, struct error *err) {
    const struct kind *kind = plan->version->kind;
    struct kind_plan *kind_plan = &plan->kind_plan;
    kind_plan->context = calloc(1, kind->context_size);
    if (!kind_plan->context) return error_memory(err);
    struct option_group groups[] = {{stream_option_table, &plan->options},
                                    {kind->options[kind_plan->split], kind_plan->context}};
    struct option_reading reading = {.noun = "option", .given = options};
    int rc = options_read(&reading, groups, COUNT_OF(groups), err);
    plan->resolved = reading.resolved;
    TRY(rc);
    if (!json_object_get(plan->resolved, "shuffle"))
        plan->options.shuffle = kind_plan->split == SPLIT_TRAIN;
    return 0;
}

int plan_init(struct plan *plan, struct version *version, const json_t *options,
              struct error *err) {
    *plan = (struct plan){.version = version_hold(version),
                          .kind_plan = {.store = version->store, .info = version->info}};
    TRY(find_split(version, options, &plan->kind_plan.split, err));
    TRY(read_options(plan, options, err));
    if (plan->options.rank >= plan->options.world_size)
        return error_set(err, -EINVAL,
                         "rank %" PRId64 " is not below world_size %" PRId64 "; ranks count from 0",
                         plan->options.rank, plan->options.world_size);
    plan->kind_plan.batch_size = (uint64_t)plan->options.batch_size;
    plan->kind_plan.resolved = plan->resolved;
    return 0;
}

int plan_prepare(struct plan *plan, struct error *err) {
    const struct kind *kind = plan->version->kind;
    struct kind_plan *kind_plan = &plan->kind_plan;
    assert(kind_plan->batch_size > 0 && kind_plan->column_count == 0);
    TRY(kind->plan(kind_plan, err));
    if (kind_plan->out_of_memory) return error_memory(err);
    assert(kind_plan->samples > 0 && kind_plan->column_count > 0);
    assert(!kind_plan->attribute.name == !kind_plan->attribute.count);

    TRY(layout_init(&plan->layout, kind_plan->columns, kind_plan->column_count,
                    kind_plan->batch_size, plan->options.select, err));
    assert(kind->row_lengths || plan->layout.group_count == 0);

    /* The layout has bounded batch_size, so this cannot wrap. */
    plan->global_batch = kind_plan->batch_size * (uint64_t)plan->options.world_size;
    if (kind_plan->samples > PERMUTATION_LIMIT)
        return error_set(err, -E2BIG, "an epoch has more than 2^62 samples, the limit");
    if (plan_steps_left(plan, 0)) return 0;
    return error_set(err, -EINVAL,
                     "an epoch would have no steps: drop_last drops all %" PRIu64
                     " samples, as batch_size x world_size is %" PRIu64
                     "; lower batch_size, or leave drop_last off",
                     kind_plan->samples, plan->global_batch);
}

void plan_free(struct plan *plan) {
    layout_free(&plan->layout);
    kind_plan_free(&plan->kind_plan);
    free(plan->kind_plan.context);
    json_decref(plan->resolved);
    version_release(&plan->version);
}

uint64_t plan_steps_left(const struct plan *plan, uint64_t position) {
    assert(plan->global_batch > 0 && position <= plan->kind_plan.samples);
    uint64_t samples_left = plan->kind_plan.samples - position;
    if (plan->options.drop_last) return samples_left / plan->global_batch;
    return divide_up(samples_left, plan->global_batch);
}

struct cursor plan_advance(const struct plan *plan, struct cursor cursor, uint64_t steps) {
    if (steps >= plan_steps_left(plan, cursor.position))
        return (struct cursor){.epoch = cursor.epoch + 1, .position = 0};
    cursor.position += steps * plan->global_batch;
    return cursor;
}
