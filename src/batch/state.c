#include "batch/state.h"

#include <inttypes.h>
#include <string.h>

#include "sample/draw.h"
#include "wire/message.h"

static const struct option_spec *kind_options(const struct plan *plan) {
    return plan->version->kind->options[plan->kind_plan.split];
}

static json_t *common_fields(const struct plan *plan, struct cursor cursor) {
    const struct stream_options *o = &plan->options;
    json_t *options = json_object();
    for (const struct option_spec *spec = kind_options(plan); spec->name; spec++)
        json_object_set(options, spec->name, json_object_get(plan->resolved, spec->name));
    return json_pack("{sisssssIsIsbsbsosIsI}", "version", ORDER_VERSION, "fingerprint",
                     wire_text(plan->version->info, "fingerprint"), "split", o->split, "seed",
                     (json_int_t)o->seed, "eval_seed", (json_int_t)o->eval_seed, "shuffle",
                     o->shuffle, "drop_last", o->drop_last, "options", options, "epoch",
                     (json_int_t)cursor.epoch, "position", (json_int_t)cursor.position);
}

/* What only some streams' batches depend on. */
static json_t *further_fields(const struct plan *plan) {
    bool infers = plan->kind_plan.split == SPLIT_INFER;
    return json_pack("{so*sO*}", "world_size",
                     plan->kind_plan.partitioned ? json_integer(plan->options.world_size) : NULL,
                     "infer_fingerprint",
                     infers ? json_object_get(plan->version->info, "infer_fingerprint") : NULL);
}

json_t *state_write(const struct plan *plan, struct cursor cursor) {
    json_t *state = common_fields(plan, cursor);
    if (json_object_update_new(state, further_fields(plan)) == 0) return state;
    json_decref(state);
    return NULL;
}

static int compare(const char *name, const json_t *saved, const json_t *own, struct error *err) {
    const json_t *a = json_object_get(saved, name), *b = json_object_get(own, name);
    if (a == b || json_equal(a, b)) return 0;
    return error_set(
        err, -EINVAL,
        "the state has %s=%s, but this stream has %s; open the stream as the saved one was", name,
        options_show(a).text, options_show(b).text);
}

/* The saved options go through the table, so one that a later release adds takes its default. */
static int compare_options(const struct plan *plan, const json_t *state, struct error *err) {
    struct option_reading reading = {.noun = "option", .given = json_object_get(state, "options")};
    int rc = options_read(&reading, &(struct option_group){kind_options(plan), NULL}, 1, err);
    if (rc < 0) error_prefix(err, "in the state, ");
    for (const struct option_spec *spec = kind_options(plan); !rc && spec->name; spec++)
        rc = compare(spec->name, reading.resolved, plan->resolved, err);
    json_decref(reading.resolved);
    return rc;
}

static int compare_all(const struct plan *plan, const json_t *state, json_t *own,
                       struct error *err) {
    static const char *const settings[] = {"split", "seed", "eval_seed", "shuffle", "drop_last"};
    const json_t *version = json_object_get(state, "version");
    if (json_is_integer(version) && json_integer_value(version) != ORDER_VERSION)
        return error_set(
            err, -EINVAL,
            "the state has version %s, and this daemon knows version %d; upgrade feederd",
            options_show(version).text, ORDER_VERSION);
    const char *name;
    json_t *value;
    json_object_foreach (own, name, value) {
        const json_t *saved = json_object_get(state, name);
        if (!saved || (json_is_boolean(value) ? !json_is_boolean(saved)
                                              : json_typeof(saved) != json_typeof(value)))
            return error_set(
                err, -EINVAL,
                "the state's '%s' is missing or of the wrong type; pass a stream's state unchanged",
                name);
    }
    if (strcmp(wire_text(state, "fingerprint"), wire_text(own, "fingerprint")) != 0)
        return error_set(
            err, -ESTALE,
            "the state is of other data: its fingerprint is %s, and that of dataset "
            "'%s' is %s; open the stream with the state's fingerprint, or start without it",
            excerpt(span_of(wire_text(state, "fingerprint"))).text, plan->version->name,
            wire_text(own, "fingerprint"));
    for (size_t i = 0; i < COUNT_OF(settings); i++) TRY(compare(settings[i], state, own, err));
    return compare_options(plan, state, err);
}

static int compare_further(const struct plan *plan, const json_t *state, const json_t *own,
                           struct error *err) {
    if (plan->kind_plan.partitioned && compare("world_size", state, own, err) < 0) {
        error_prefix(err, "each rank has a partition of its own, and ");
        return -EINVAL;
    }
    if (compare("infer_fingerprint", state, own, err) == 0) return 0;
    return error_set(err, -ESTALE,
                     "the state is of other data: the rows of infer_path have changed; serve the "
                     "rows that it was saved with, or start without it");
}

int state_read(const struct plan *plan, const json_t *state, struct cursor *cursor,
               struct error *err) {
    json_t *common = common_fields(plan, (struct cursor){0}), *further = further_fields(plan);
    int rc = common && further ? compare_all(plan, state, common, err) : error_memory(err);
    if (!rc) rc = compare_further(plan, state, further, err);
    json_decref(common);
    json_decref(further);
    TRY(rc);
    *cursor =
        (struct cursor){(uint64_t)wire_int(state, "epoch"), (uint64_t)wire_int(state, "position")};
    if (cursor->epoch > PERMUTATION_LIMIT)
        return error_set(err, -EINVAL, "the epoch must be from 0 to 2^62, not %" PRId64,
                         (int64_t)cursor->epoch);
    if (cursor->position > plan->kind_plan.samples)
        return error_set(err, -EINVAL,
                         "the state's position %" PRId64 " is outside an epoch of %" PRIu64
                         " samples",
                         (int64_t)cursor->position, plan->kind_plan.samples);
    if (plan->kind_plan.partitioned && cursor->position < plan->kind_plan.samples &&
        cursor->position % (uint64_t)plan->options.world_size)
        return error_set(err, -EINVAL,
                         "the state's position %" PRIu64 " is not between two steps; pass a "
                         "stream's state unchanged",
                         cursor->position);
    *cursor = plan_advance(plan, *cursor, 0);
    return 0;
}
