#include "stream/admission.h"

#include <inttypes.h>
#include <string.h>

/* A rank that wants to open a stream, while it is compared with the open ones. */
struct new_rank {
    const struct stream_options *options;
    const char *dataset;
    const char *fingerprint;
    struct error *err;
    int rc;
};

static bool in_same_job(const struct new_rank *joining, const struct plan *other) {
    return other->options.job && strcmp(joining->options->job, other->options.job) == 0 &&
           strcmp(joining->dataset, other->version->name) == 0 &&
           strcmp(joining->options->split, other->options.split) == 0 &&
           joining->options->world_size == other->options.world_size;
}

/* Describes what the other rank has that the new one has not. Returns false if they agree. */
static bool find_difference(const struct new_rank *joining, const struct plan *other, char *text,
                            size_t size) {
    if (joining->options->seed != other->options.seed) {
        snprintf(text, size,
                 "seed %" PRId64 ", not %" PRId64
                 "; give every rank the same seed, not seed + rank",
                 other->options.seed, joining->options->seed);
        return true;
    }
    if (joining->options->batch_size != other->options.batch_size) {
        snprintf(text, size,
                 "batch_size %" PRId64 ", not %" PRId64 "; give every rank the same one",
                 other->options.batch_size, joining->options->batch_size);
        return true;
    }
    if (strcmp(joining->fingerprint, other->version->fingerprint) != 0) {
        snprintf(text, size,
                 "fingerprint %s, not %s, as the data changed in between; open this one with that "
                 "fingerprint",
                 other->version->fingerprint, excerpt(span_of(joining->fingerprint)).text);
        return true;
    }
    return false;
}

static void compare_with(struct stream *stream, void *context) {
    struct new_rank *joining = context;
    char difference[320];
    if (joining->rc < 0 || !in_same_job(joining, &stream->plan)) return;
    if (!find_difference(joining, &stream->plan, difference, sizeof difference)) return;
    /* A stream that is left over from a killed run of the job is no conflict. */
    if (!stream_probe(stream, 0)) return;
    joining->rc = error_set(
        joining->err, -EEXIST,
        "the ranks of job '%s' would not cover an epoch exactly: rank %" PRId64 " has %s",
        excerpt(span_of(joining->options->job)).text, stream->plan.options.rank, difference);
}

static int check_count(const struct streams *streams, struct error *err) {
    if (streams->count >= (size_t)streams->settings->max_streams)
        return error_set(
            err, -EBUSY,
            "the daemon has max_streams (%zu) streams open; raise that, or close a stream",
            streams->count);
    return streams_check_descriptors(streams, err);
}

int admission_check(struct streams *streams, const struct plan *plan, struct error *err) {
    if (check_count(streams, err) < 0) {
        streams_probe(streams);
        TRY(check_count(streams, err));
    }
    return admission_check_job(streams, &plan->options, plan->version->name,
                               plan->version->fingerprint, err);
}

int admission_check_job(struct streams *streams, const struct stream_options *options,
                        const char *dataset, const char *fingerprint, struct error *err) {
    if (!options->job || options->world_size == 1) return 0;
    struct new_rank joining = {
        .options = options, .dataset = dataset, .fingerprint = fingerprint, .err = err};
    streams_each(streams, compare_with, &joining);
    return joining.rc;
}
