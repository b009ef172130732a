#include "stream/job_check.h"

#include <inttypes.h>
#include <string.h>

#include "batch/mixture/fingerprints.h"
#include "stream/flow.h"
#include "stream/job_weights.h"
#include "wire/message.h"

struct comparison {
    const struct joining_rank *rank;
    char difference[448]; /* what the other rank has, and what to do about it */
    struct error *err;
    int rc;
};

static bool is_training(const struct stream *stream) {
    return stream->plan.split == SPLIT_TRAIN;
}

static const json_t *saved_option(const json_t *state, const char *name) {
    return json_object_get(json_object_get(state, "options"), name);
}

/* An evaluation opens a stream for each value of the batches' attribute, such as head and tail. */
static bool is_other_part_of_evaluation(const struct joining_rank *rank,
                                        const struct stream *other) {
    const char *name = other->plan.attribute.name;
    if (!name || is_training(other) || !saved_option(rank->state, name)) return false;
    return !json_equal(saved_option(rank->state, name), saved_option(other->state, name));
}

struct joining_rank job_rank_of(const struct stream *stream, const json_t *state) {
    const struct plan *plan = &stream->plan;
    return (struct joining_rank){.dataset = plan->mixture ? NULL : plan->parts[0].version->name,
                                 .options = &plan->options,
                                 .state = state};
}

static bool has_same_data(const struct joining_rank *rank, const struct stream *other) {
    const char *dataset = job_rank_of(other, other->state).dataset;
    if (rank->dataset && dataset) return strcmp(rank->dataset, dataset) == 0;
    return !rank->dataset && !dataset && job_weights_share_a_part(rank->state, other->state);
}

static bool in_same_job(const struct joining_rank *rank, const struct stream *other) {
    const struct stream_options *options = &other->plan.options;
    return other->state && options->job && strcmp(rank->options->job, options->job) == 0 &&
           strcmp(rank->options->split, options->split) == 0 &&
           rank->options->world_size == options->world_size && has_same_data(rank, other) &&
           !is_other_part_of_evaluation(rank, other);
}

/* Text is shown without quotes. */
static struct excerpt show(const json_t *value) {
    if (!value) return (struct excerpt){"unset"};
    return json_is_string(value) ? excerpt(span_of(json_string_value(value))) : options_show(value);
}

/* Returns whether the two values differ, and then describes that. Either may be NULL. */
static bool differ(struct comparison *comparison, const char *name, const json_t *own,
                   const json_t *others, const char *remedy) {
    if (own == others || json_equal(own, others)) return false;
    snprintf(comparison->difference, sizeof comparison->difference, "%s %s, not %s%s", name,
             show(others).text, show(own).text, remedy);
    return true;
}

#define SAME_ONE "; give every rank the same one"

static bool states_differ(struct comparison *comparison, const struct stream *other) {
    static const struct {
        const char *name;
        const char *remedy;
    } fields[] = {
        {"seed", "; give every rank the same seed, not seed + rank"},
        {"fingerprint", ", as the data changed in between; open this one with that fingerprint"},
        {"infer_fingerprint", ", as the rows of infer_path changed in between; restart the job"},
        {"eval_seed", SAME_ONE},
        {"shuffle", SAME_ONE},
        {"drop_last", SAME_ONE},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *name = fields[i].name;
        const json_t *own = json_object_get(comparison->rank->state, name);
        bool is_unused = is_training(other) && strcmp(name, "eval_seed") == 0;
        bool is_by_part = other->plan.mixture && strcmp(name, "fingerprint") == 0;
        if (!own || is_unused || is_by_part) continue;
        if (differ(comparison, name, own, json_object_get(other->state, name), fields[i].remedy))
            return true;
    }
    return false;
}

static bool options_differ(struct comparison *comparison, const struct stream *other,
                           const struct option_spec *table) {
    const json_t *state = comparison->rank->state;
    if (!json_object_get(state, "options")) return false;
    for (const struct option_spec *spec = table; spec->name; spec++) {
        if (differ(comparison, spec->name, saved_option(state, spec->name),
                   saved_option(other->state, spec->name), SAME_ONE))
            return true;
    }
    return false;
}

static bool batch_sizes_differ(struct comparison *comparison, const struct stream *other) {
    int64_t own = comparison->rank->options->batch_size;
    if (own == other->plan.options.batch_size) return false;
    snprintf(comparison->difference, sizeof comparison->difference,
             "batch_size %" PRId64 ", not %" PRId64 SAME_ONE, other->plan.options.batch_size, own);
    return true;
}

/* One rank may have added a part that the other is still to add. */
static bool parts_differ(struct comparison *comparison, const struct stream *other) {
    const char *fingerprint = wire_text(comparison->rank->state, "fingerprint");
    if (strcmp(fingerprint, wire_text(other->state, "fingerprint")) == 0) return false;
    json_t *own = fingerprints_split(fingerprint);
    bool differs = false;
    for (size_t i = 0; !differs && i < other->plan.part_count; i++) {
        const struct version *version = other->plan.parts[i].version;
        const char *own_version = wire_text(own, version->name);
        differs = *own_version && strcmp(own_version, version->fingerprint) != 0;
        if (differs)
            snprintf(
                comparison->difference, sizeof comparison->difference,
                "the fingerprint %s for '%s', not %s, as the data changed in between; open every "
                "rank with one fingerprint, and with the parts that come later at a weight of 0",
                version->fingerprint, version->name, own_version);
    }
    json_decref(own);
    return differs;
}

static bool mixtures_differ(struct comparison *comparison, const struct stream *other) {
    if (!other->plan.mixture) return false;
    const char *difference = job_weights_compare(comparison->rank->state, other->state);
    if (!difference) return parts_differ(comparison, other);
    snprintf(comparison->difference, sizeof comparison->difference, "%s, %s", other->name.text,
             difference);
    return true;
}

static bool agrees_with(struct comparison *comparison, const struct stream *other) {
    const struct plan *plan = &other->plan;
    return !states_differ(comparison, other) && !batch_sizes_differ(comparison, other) &&
           !options_differ(comparison, other, plan->kind->options[plan->split]) &&
           !options_differ(comparison, other, state_option_table) &&
           !mixtures_differ(comparison, other);
}

/* Whether a rank has a stream that agrees with the given one. */
static bool has_counterpart(const struct streams *streams, int64_t rank,
                            const struct joining_rank *given) {
    struct comparison comparison = {.rank = given};
    const struct stream *stream;
    LIST_FOREACH(stream, &streams->newest_first, link) {
        bool is_candidate = stream->plan.options.rank == rank && in_same_job(given, stream);
        if (is_candidate && agrees_with(&comparison, stream)) return true;
    }
    return false;
}

/* A job may evaluate on one split in several ways at once. Two ranks are then in order if either
 * also has the other's way open. */
static bool is_further_evaluation(const struct joining_rank *rank, const struct stream *other) {
    if (is_training(other)) return false;
    struct joining_rank existing = job_rank_of(other, other->state);
    return has_counterpart(other->streams, other->plan.options.rank, rank) ||
           has_counterpart(other->streams, rank->options->rank, &existing);
}

static void compare_with(struct stream *other, void *context) {
    struct comparison *comparison = context;
    const struct joining_rank *rank = comparison->rank;
    if (comparison->rc < 0 || !in_same_job(rank, other)) return;
    bool agrees = agrees_with(comparison, other) || is_further_evaluation(rank, other);
    /* A stream that is left over from a killed run of the job is no conflict. */
    if (agrees || !flow_probe(other, 0)) return;
    comparison->rc =
        error_set(comparison->err, -EEXIST,
                  "the ranks of job '%s' would not cover an epoch exactly: rank %" PRId64 " has %s",
                  excerpt(span_of(rank->options->job)).text, other->plan.options.rank,
                  comparison->difference);
}

int job_check(struct streams *streams, const struct joining_rank *rank, struct error *err) {
    if (!rank->options->job || rank->options->world_size == 1) return 0;
    struct comparison comparison = {.rank = rank, .err = err};
    streams_each(streams, compare_with, &comparison);
    return comparison.rc;
}
