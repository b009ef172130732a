#include "batch/plan.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "batch/mixture/agreement.h"
#include "batch/mixture/describe.h"
#include "batch/mixture/fingerprints.h"
#include "kinds/common/planning.h"
#include "sample/draw.h"
#include "wire/message.h"

enum { WORLD_LIMIT = 1 << 24 };

/* What a draw key is for. Saved states depend on these numbers. */
enum purpose { PURPOSE_ORDER = 1, PURPOSE_DRAWS = 2, PURPOSE_MIXING = 3 };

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
    {COMMON(samples), OPTION_INT,
     .help = "for a mixture: the rows in an epoch [those of its parts]", .min = 1,
     .max = PERMUTATION_LIMIT},
    /* state_option_table starts here. */
    {COMMON(shuffle_block), OPTION_INT,
     .help = "shuffle by blocks of so many neighbouring samples, for data beyond memory [off]",
     .min = 1, .max = INT64_C(1) << 32, .omit_default = true},
    {COMMON(shuffle_window), OPTION_INT, "256", .help = "the blocks that are shuffled together",
     .min = 1, .max = 1 << 24, .omit_default = true},
    {0},
};

enum { STATE_OPTIONS = 2 };

const struct option_spec *const state_option_table =
    &stream_option_table[COUNT_OF(stream_option_table) - 1 - STATE_OPTIONS];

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

/* Reads the options into plan->options and into a new context for the part. */
static int read_options(struct plan *plan, struct plan_part *part, const json_t *options,
                        struct error *err) {
    const struct version *version = part->version;
    struct kind_plan *kind_plan = &part->kind_plan;
    *kind_plan = (struct kind_plan){.store = version->store, .info = version->info};
    TRY(find_split(version, options, &kind_plan->split, err));
    kind_plan->context = calloc(1, plan->kind->context_size);
    if (!kind_plan->context) return error_memory(err);
    struct option_group groups[] = {{stream_option_table, &plan->options},
                                    {plan->kind->options[kind_plan->split], kind_plan->context}};
    struct option_reading reading = {.noun = "option", .given = options};
    int rc = options_read(&reading, groups, COUNT_OF(groups), err);
    part->resolved = reading.resolved;
    kind_plan->resolved = reading.resolved;
    kind_plan->batch_size = (uint64_t)plan->options.batch_size;
    return rc;
}

static int check_shuffle_options(const struct plan *plan, const json_t *given, struct error *err) {
    const json_t *window = json_object_get(given, "shuffle_window");
    bool has_blocks = plan->options.shuffle_block != OPTION_UNSET;
    if (!has_blocks && window && !json_is_null(window))
        return error_set(err, -EINVAL,
                         "shuffle_window counts the blocks of shuffle_block; give that too, or "
                         "leave it out");
    if (has_blocks && !plan->options.shuffle)
        return error_set(err, -EINVAL,
                         "shuffle_block is a way to shuffle, and this stream of the %s split is "
                         "not shuffled; leave it out, or turn shuffle on",
                         split_names[plan->split]);
    return 0;
}

static int check_options(const struct plan *plan, struct error *err) {
    if (plan->options.rank >= plan->options.world_size)
        return error_set(err, -EINVAL,
                         "rank %" PRId64 " is not below world_size %" PRId64 "; ranks count from 0",
                         plan->options.rank, plan->options.world_size);
    if (!plan->mixture && plan->options.samples != OPTION_UNSET)
        return error_set(err, -EINVAL, "the option samples is only for a mixture, such as %s=1",
                         plan->parts[0].version->name);
    if (plan->mixture && plan->split == SPLIT_INFER)
        return error_set(err, -EINVAL, "infer cannot be mixed; open a stream for each dataset");
    return 0;
}

static int init_parts(struct plan *plan, struct version *const *versions, size_t count,
                      const json_t *options, struct error *err) {
    plan->kind = versions[0]->kind;
    plan->parts = array_zeroed(count, sizeof *plan->parts);
    if (!plan->parts) return error_memory(err);
    plan->part_count = count;
    for (size_t i = 0; i < count; i++) plan->parts[i].version = version_hold(versions[i]);
    TRY(agreement_check_data(versions, count, err));
    for (size_t i = 0; i < count; i++) TRY(read_options(plan, &plan->parts[i], options, err));

    /* The defaults that depend on the data may differ among the parts of a mixture. */
    json_t *first = plan->parts[0].resolved;
    plan->resolved = plan->mixture ? json_copy(first) : json_incref(first);
    if (json_object_size(plan->resolved) != json_object_size(first)) return error_memory(err);
    plan->split = plan->parts[0].kind_plan.split;
    if (!json_object_get(first, "shuffle")) plan->options.shuffle = plan->split == SPLIT_TRAIN;
    TRY(check_shuffle_options(plan, options, err));
    return check_options(plan, err);
}

int plan_init(struct plan *plan, struct version *version, const json_t *options,
              struct error *err) {
    *plan = (struct plan){0};
    return init_parts(plan, &version, 1, options, err);
}

int plan_init_mixture(struct plan *plan, struct mixture *mixture, struct version *const *versions,
                      const json_t *options, struct error *err) {
    *plan = (struct plan){.mixture = mixture};
    return init_parts(plan, versions, mixture->count, options, err);
}

static int prepare_part(struct plan_part *part, struct error *err) {
    struct kind_plan *kind_plan = &part->kind_plan;
    assert(kind_plan->batch_size > 0 && kind_plan->column_count == 0);
    TRY(part->version->kind->plan(kind_plan, err));
    if (kind_plan->out_of_memory) return error_memory(err);
    assert(kind_plan->samples > 0 && kind_plan->column_count > 0);
    assert(!kind_plan->attribute.name == !kind_plan->attribute.count);
    if (kind_plan->samples > PERMUTATION_LIMIT)
        return error_set(err, -E2BIG, "an epoch has more than 2^62 samples, the limit");
    return 0;
}

struct part_planning {
    struct plan_part *part;
    int rc;
    struct error *err;
};

static void run_planning(void *context) {
    struct part_planning *planning = context;
    planning->rc = prepare_part(planning->part, planning->err);
}

static int prepare_mixed_part(struct plan_part *part, struct error *err) {
    struct part_planning planning = {.part = part, .err = err};
    if (!store_read(part->version->store, run_planning, &planning))
        planning.rc = error_set(err, -EBADMSG, "the index is damaged");
    if (planning.rc < 0) error_prefix(err, "in the part '%s', ", part->version->name);
    return planning.rc;
}

static uint64_t derive_key(enum purpose purpose, int64_t seed, enum split split, uint64_t epoch) {
    uint64_t key = draw_key(purpose, (uint64_t)seed);
    key = draw_key(key, split);
    return draw_key(key, epoch);
}

static uint64_t mixing_key(const struct plan *plan) {
    return derive_key(PURPOSE_MIXING, plan->options.seed, plan->split, 0);
}

static int prepare_mixture(struct plan *plan, struct error *err) {
    struct mixture *mixture = plan->mixture;
    const struct plan_part *first = &plan->parts[0];
    uint64_t all_samples = 0;
    for (size_t i = 0; i < plan->part_count; i++) {
        struct plan_part *part = &plan->parts[i];
        TRY(prepare_mixed_part(part, err));
        TRY(agreement_check_plan(part->version->name, &part->kind_plan, first->version->name,
                                 &first->kind_plan, err));
        if (mixture->weights[i])
            all_samples = MIN(all_samples + part->kind_plan.samples, PERMUTATION_LIMIT);
    }
    if (plan->options.samples != OPTION_UNSET) {
        all_samples = (uint64_t)plan->options.samples;
        if (mixture->samples && mixture->samples != all_samples)
            return error_set(err, -EINVAL,
                             "the state has samples=%" PRIu64 ", but this stream has %" PRIu64
                             "; open the stream as the saved one was",
                             mixture->samples, all_samples);
    }
    if (!mixture->samples) mixture->samples = all_samples;
    mixture_prepare(mixture, mixing_key(plan));
    return 0;
}

/* Padding rows are those of the first part, with a source of 0. */
static int lay_out(struct plan *plan, struct error *err) {
    const struct kind_plan *first = &plan->parts[0].kind_plan;
    size_t count = first->column_count;
    plan->columns = array_zeroed(count + 1, sizeof *plan->columns);
    if (!plan->columns) return error_memory(err);
    memcpy(plan->columns, first->columns, count * sizeof *plan->columns);
    if (plan->mixture)
        plan->columns[count++] = (struct batch_column){
            .name = SOURCE_COLUMN, .dtype = DTYPE_INT32, .shape = shape_vector()};
    return layout_init(&plan->layout, plan->columns, count, first->batch_size, plan->options.select,
                       err);
}

static int check_blocks(const struct plan *plan, struct error *err) {
    if (plan->options.shuffle_block == OPTION_UNSET) return 0;
    for (size_t i = 0; i < plan->part_count; i++) {
        const struct plan_part *part = &plan->parts[i];
        if (!part->kind_plan.why_scattered) continue;
        return error_set(err, -EINVAL,
                         "shuffle_block needs samples that are neighbours in the index, and in "
                         "'%s' %s; change that, or leave out shuffle_block",
                         part->version->name, part->kind_plan.why_scattered);
    }
    return 0;
}

int plan_prepare(struct plan *plan, struct error *err) {
    const struct kind_plan *first = &plan->parts[0].kind_plan;
    TRY(plan->mixture ? prepare_mixture(plan, err) : prepare_part(&plan->parts[0], err));
    TRY(check_blocks(plan, err));
    plan->samples = plan->mixture ? plan->mixture->samples : first->samples;
    plan->partitioned = first->partitioned;
    plan->attribute = first->attribute;
    TRY(lay_out(plan, err));
    assert(plan->kind->row_lengths || plan->layout.group_count == 0);

    /* The layout has bounded batch_size, so this cannot wrap. */
    plan->global_batch = plan->layout.rows * (uint64_t)plan->options.world_size;
    if (plan_steps_left(plan, 0)) return 0;
    return error_set(err, -EINVAL,
                     "an epoch would have no steps: drop_last drops all %" PRIu64
                     " samples, as batch_size x world_size is %" PRIu64
                     "; lower batch_size, or leave drop_last off",
                     plan->samples, plan->global_batch);
}

void plan_change_weights(struct plan *plan, struct cursor cursor) {
    if (plan->mixture && plan->mixture->next_weights)
        mixture_change(plan->mixture, plan_rows_before(plan, cursor), mixing_key(plan));
}

void plan_free(struct plan *plan) {
    layout_free(&plan->layout);
    for (size_t i = 0; i < plan->part_count; i++) {
        struct plan_part *part = &plan->parts[i];
        kind_plan_free(&part->kind_plan);
        free(part->kind_plan.context);
        json_decref(part->resolved);
        version_release(&part->version);
    }
    free(plan->parts);
    free(plan->columns);
    json_decref(plan->resolved);
    mixture_free(&plan->mixture);
    *plan = (struct plan){0};
}

bool plan_read(const struct plan *plan, void (*read)(void *context), void *context) {
    if (!plan->mixture) return store_read(plan->parts[0].version->store, read, context);
    read(context); /* each part is guarded where it is read */
    return true;
}

bool plan_is_damaged(const struct plan *plan) {
    for (size_t i = 0; i < plan->part_count; i++)
        if (store_is_damaged(plan->parts[i].kind_plan.store)) return true;
    return false;
}

struct excerpt plan_name(const struct plan *plan) {
    if (plan->mixture) return mixture_name(plan->mixture);
    struct excerpt name;
    snprintf(name.text, sizeof name.text, "%s", plan->parts[0].version->name);
    return name;
}

static void list_versions(const struct plan *plan, struct version **versions) {
    for (size_t i = 0; i < plan->part_count; i++) versions[i] = plan->parts[i].version;
}

json_t *plan_info(const struct plan *plan) {
    if (!plan->mixture) return json_incref((json_t *)plan->parts[0].version->info);
    struct version *versions[MIXER_PART_LIMIT];
    uint64_t sizes[MIXER_PART_LIMIT];
    list_versions(plan, versions);
    for (size_t i = 0; i < plan->part_count; i++) sizes[i] = plan->parts[i].kind_plan.samples;
    return describe_mixture(plan->mixture, versions, sizes, plan->samples);
}

json_t *plan_fingerprint(const struct plan *plan) {
    if (!plan->mixture) return json_string(plan->parts[0].version->fingerprint);
    struct version *versions[MIXER_PART_LIMIT];
    list_versions(plan, versions);
    return fingerprints_join(versions, plan->part_count);
}

void plan_shuffle(const struct plan *plan, uint64_t epoch, uint64_t size, struct shuffle *shuffle) {
    const struct stream_options *options = &plan->options;
    uint64_t key = derive_key(PURPOSE_ORDER, options->seed, plan->split, epoch);
    if (plan->partitioned) key = draw_key(key, (uint64_t)options->rank);
    uint64_t block_size =
        options->shuffle_block == OPTION_UNSET ? 0 : (uint64_t)options->shuffle_block;
    shuffle_init(shuffle, key, size, block_size, (uint64_t)options->shuffle_window);
}

/* Training draws afresh in each epoch. The other splits always draw the same, so that their scores
 * can be compared. */
uint64_t plan_draw_key(const struct plan *plan, uint64_t epoch) {
    if (plan->split == SPLIT_TRAIN)
        return derive_key(PURPOSE_DRAWS, plan->options.seed, plan->split, epoch);
    return derive_key(PURPOSE_DRAWS, plan->options.eval_seed, plan->split, 0);
}

uint64_t plan_steps_left(const struct plan *plan, uint64_t position) {
    assert(plan->global_batch > 0 && position <= plan->samples);
    uint64_t samples_left = plan->samples - position;
    if (plan->options.drop_last) return samples_left / plan->global_batch;
    return divide_up(samples_left, plan->global_batch);
}

struct cursor plan_advance(const struct plan *plan, struct cursor cursor, uint64_t steps) {
    if (steps >= plan_steps_left(plan, cursor.position))
        return (struct cursor){.epoch = cursor.epoch + 1, .position = 0};
    cursor.position += steps * plan->global_batch;
    return cursor;
}
