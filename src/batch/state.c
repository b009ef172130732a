#include "batch/state.h"

#include <inttypes.h>
#include <string.h>

#include "batch/mixture/fingerprints.h"
#include "sample/draw.h"
#include "wire/message.h"

static const struct option_spec *kind_options(const struct plan *plan) {
    return plan->kind->options[plan->split];
}

static bool has_default(const struct option_spec *spec, const json_t *value) {
    const struct option_spec table[] = {*spec, {0}};
    struct option_reading reading = {.noun = "option"};
    struct error err;
    bool is_default = options_read(&reading, &(struct option_group){table, NULL}, 1, &err) == 0 &&
                      json_equal(json_object_get(reading.resolved, spec->name), value);
    json_decref(reading.resolved);
    return is_default;
}

static void add_options(json_t *values, const struct plan *plan, const struct option_spec *table) {
    for (const struct option_spec *spec = table; spec->name; spec++) {
        json_t *value = json_object_get(plan->resolved, spec->name);
        if (!value || (spec->omit_default && has_default(spec, value))) continue;
        json_object_set(values, spec->name, value);
    }
}

/* The fields that every state has. */
static json_t *common_fields(const struct plan *plan, struct cursor cursor) {
    const struct stream_options *options = &plan->options;
    json_t *values = json_object();
    add_options(values, plan, kind_options(plan));
    add_options(values, plan, state_option_table);
    // clang-format off
    return json_pack("{si so ss sI sI sb sb so sI sI}",
                     "version", ORDER_VERSION,
                     "fingerprint", plan_fingerprint(plan),
                     "split", options->split,
                     "seed", (json_int_t)options->seed,
                     "eval_seed", (json_int_t)options->eval_seed,
                     "shuffle", options->shuffle,
                     "drop_last", options->drop_last,
                     "options", values,
                     "epoch", (json_int_t)cursor.epoch,
                     "position", (json_int_t)cursor.position);
    // clang-format on
}

/* The fields that only some states have: the world size where each rank has its own partition, and
 * the fingerprint of the infer split, which the dataset's fingerprint does not cover. */
static json_t *optional_fields(const struct plan *plan) {
    json_t *world_size = NULL;
    if (plan->partitioned) world_size = json_integer(plan->options.world_size);
    json_t *infer_fingerprint = NULL;
    if (plan->split == SPLIT_INFER)
        infer_fingerprint = json_object_get(plan->parts[0].version->info, "infer_fingerprint");
    return json_pack("{so* sO*}", "world_size", world_size, "infer_fingerprint", infer_fingerprint);
}

json_t *state_write(const struct plan *plan, struct cursor cursor) {
    json_t *state = common_fields(plan, cursor);
    int rc = json_object_update_new(state, optional_fields(plan));
    if (plan->mixture) rc |= json_object_set_new(state, "mixture", mixture_write(plan->mixture));
    if (rc == 0) return state;
    json_decref(state);
    return NULL;
}

/* A field is also the same in both if neither has it. */
static int compare_field(const char *name, const json_t *saved, const json_t *own,
                         struct error *err) {
    const json_t *saved_value = json_object_get(saved, name);
    const json_t *own_value = json_object_get(own, name);
    if (saved_value == own_value || json_equal(saved_value, own_value)) return 0;
    return error_set(
        err, -EINVAL,
        "the state has %s=%s, but this stream has %s; open the stream as the saved one was", name,
        options_show(saved_value).text, options_show(own_value).text);
}

/* The saved options go through the table, so one that a later release adds takes its default. */
static int compare_options(const struct plan *plan, const json_t *state, struct error *err) {
    struct option_reading reading = {.noun = "option", .given = json_object_get(state, "options")};
    const struct option_group groups[] = {{kind_options(plan), NULL}, {state_option_table, NULL}};
    int rc = options_read(&reading, groups, COUNT_OF(groups), err);
    if (rc < 0) error_prefix(err, "in the state, ");
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct option_spec *spec = groups[i].table; !rc && spec->name; spec++)
            rc = compare_field(spec->name, reading.resolved, plan->resolved, err);
    json_decref(reading.resolved);
    return rc;
}

static int check_version(const json_t *state, struct error *err) {
    const json_t *version = json_object_get(state, "version");
    if (!json_is_integer(version) || json_integer_value(version) == ORDER_VERSION) return 0;
    return error_set(err, -EINVAL,
                     "the state has version %s, and this daemon knows version %d; upgrade feederd",
                     options_show(version).text, ORDER_VERSION);
}

/* Jansson gives true and false a type each. */
static bool same_type(const json_t *a, const json_t *b) {
    return json_is_boolean(a) ? json_is_boolean(b) : json_typeof(a) == json_typeof(b);
}

static int check_types(const json_t *state, json_t *own, struct error *err) {
    const char *name;
    json_t *own_value;
    json_object_foreach (own, name, own_value) {
        const json_t *saved_value = json_object_get(state, name);
        if (!saved_value || !same_type(saved_value, own_value))
            return error_set(
                err, -EINVAL,
                "the state's '%s' is missing or of the wrong type; pass a stream's state unchanged",
                name);
    }
    return 0;
}

static int compare_fingerprint(const struct version *version, const char *saved,
                               struct error *err) {
    if (strcmp(saved, version->fingerprint) == 0) return 0;
    return error_set(err, -ESTALE,
                     "the state is of other data: its fingerprint is %s, and that of dataset '%s' "
                     "is %s; open the stream with the state's fingerprint, or start without it",
                     excerpt(span_of(saved)).text, version->name, version->fingerprint);
}

static int compare_fingerprints(const struct plan *plan, const json_t *state, struct error *err) {
    const char *saved = wire_text(state, "fingerprint");
    const struct mixture *mixture = plan->mixture;
    if (!mixture && json_object_get(state, "mixture"))
        return error_set(err, -EINVAL,
                         "the state is of a mixture, and this stream is of one dataset; open the "
                         "stream as the saved one was");
    if (!mixture) return compare_fingerprint(plan->parts[0].version, saved, err);

    json_t *by_name = fingerprints_split(saved);
    int rc = by_name ? 0 : error_memory(err);
    for (size_t i = 0; !rc && i < plan->part_count; i++) {
        const char *name = mixture->names[i];
        bool is_new =
            !mixture->weights[i] && !mixture->counts[i] && !json_object_get(by_name, name);
        if (!is_new)
            rc = compare_fingerprint(plan->parts[i].version, wire_text(by_name, name), err);
    }
    json_decref(by_name);
    return rc;
}

static int compare_common(const struct plan *plan, const json_t *state, json_t *own,
                          struct error *err) {
    static const char *const settings[] = {"split", "seed", "eval_seed", "shuffle", "drop_last"};
    TRY(check_version(state, err));
    TRY(check_types(state, own, err));
    TRY(compare_fingerprints(plan, state, err));
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        TRY(compare_field(settings[i], state, own, err));
    return compare_options(plan, state, err);
}

static int compare_optional(const struct plan *plan, const json_t *state, const json_t *own,
                            struct error *err) {
    if (plan->partitioned && compare_field("world_size", state, own, err) < 0) {
        error_prefix(err, "each rank has a partition of its own, and ");
        return -EINVAL;
    }
    if (compare_field("infer_fingerprint", state, own, err) == 0) return 0;
    return error_set(err, -ESTALE,
                     "the state is of other data: the rows of infer_path have changed; serve the "
                     "rows that it was saved with, or start without it");
}

static int compare_settings(const struct plan *plan, const json_t *state, struct error *err) {
    json_t *common = common_fields(plan, (struct cursor){0});
    json_t *optional = optional_fields(plan);
    int rc = common && optional ? 0 : error_memory(err);
    if (!rc) rc = compare_common(plan, state, common, err);
    if (!rc) rc = compare_optional(plan, state, optional, err);
    json_decref(common);
    json_decref(optional);
    return rc;
}

/* A negative number in the state has become a huge one in the cursor. */
static int check_cursor(const struct plan *plan, struct cursor cursor, struct error *err) {
    uint64_t samples = plan->samples;
    if (cursor.epoch > PERMUTATION_LIMIT)
        return error_set(err, -EINVAL, "the epoch must be from 0 to 2^62, not %" PRId64,
                         (int64_t)cursor.epoch);
    if (cursor.position > samples)
        return error_set(err, -EINVAL,
                         "the state's position %" PRId64 " is outside an epoch of %" PRIu64
                         " samples",
                         (int64_t)cursor.position, samples);
    bool ranks_are_level =
        cursor.position == samples || cursor.position % (uint64_t)plan->options.world_size == 0;
    if (plan->partitioned && !ranks_are_level)
        return error_set(err, -EINVAL,
                         "the state's position %" PRIu64 " is not between two steps; pass a "
                         "stream's state unchanged",
                         cursor.position);
    return 0;
}

static int check_phase(const struct plan *plan, struct cursor cursor, struct error *err) {
    uint64_t start = plan->mixture->start;
    if (cursor.epoch >= PERMUTATION_LIMIT / plan->samples + 1)
        return error_set(err, -EINVAL, "a mixture has at most 2^62 rows, over all epochs");
    if (plan_rows_before(plan, cursor) >= start) return 0;
    return error_set(err, -EINVAL,
                     "a mixture cannot go back to before its weights were set, which was at "
                     "position %" PRIu64 " of epoch %" PRIu64 "; load a state from then",
                     start % plan->samples, start / plan->samples);
}

int state_read(const struct plan *plan, const json_t *state, struct cursor *cursor,
               struct error *err) {
    TRY(compare_settings(plan, state, err));
    struct cursor saved = {.epoch = (uint64_t)wire_int(state, "epoch"),
                           .position = (uint64_t)wire_int(state, "position")};
    TRY(check_cursor(plan, saved, err));
    if (plan->mixture) TRY(check_phase(plan, saved, err));
    /* A state from the end of an epoch resumes at the start of the next. */
    *cursor = plan_advance(plan, saved, 0);
    return 0;
}
