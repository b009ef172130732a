#include "stream/admission.h"

#include <inttypes.h>
#include <string.h>

#include "stream/fd_limit.h"

struct comparison {
    const struct stream_options *options;
    const char *dataset, *fingerprint;
    struct error *err;
    int rc;
};

static bool in_one_job(const struct comparison *own, const struct plan *other) {
    const struct stream_options *a = own->options, *b = &other->options;
    return b->job && strcmp(a->job, b->job) == 0 &&
           strcmp(own->dataset, other->version->name) == 0 && strcmp(a->split, b->split) == 0 &&
           a->world_size == b->world_size;
}

static void compare(struct stream *stream, void *context) {
    struct comparison *comparison = context;
    const struct plan *other = &stream->plan;
    if (comparison->rc || !in_one_job(comparison, other)) return;
    const struct stream_options *a = comparison->options, *b = &other->options;
    char difference[320] = "";
    if (a->seed != b->seed)
        snprintf(difference, sizeof difference,
                 "seed %" PRId64 ", not %" PRId64
                 "; give every rank the same seed, not seed + rank",
                 b->seed, a->seed);
    else if (a->batch_size != b->batch_size)
        snprintf(difference, sizeof difference,
                 "batch_size %" PRId64 ", not %" PRId64 "; give every rank the same one",
                 b->batch_size, a->batch_size);
    else if (strcmp(comparison->fingerprint, other->version->fingerprint) != 0)
        snprintf(difference, sizeof difference,
                 "fingerprint %s, not %s, as the data changed in between; open this one with that "
                 "fingerprint",
                 other->version->fingerprint, excerpt(span_of(comparison->fingerprint)).text);
    int64_t rank = b->rank;
    if (*difference && stream_probe(stream, 0))
        comparison->rc = error_set(
            comparison->err, -EEXIST,
            "the ranks of job '%s' would not cover an epoch exactly: rank %" PRId64 " has %s",
            excerpt(span_of(a->job)).text, rank, difference);
}

static int check_count(const struct streams *streams, struct error *err) {
    if (streams->count >= (size_t)streams->settings->max_streams)
        return error_set(
            err, -EBUSY,
            "the daemon has max_streams (%zu) streams open; raise that, or close a stream",
            streams->count);
    return fd_limit_check(streams->count, err);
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
    struct comparison comparison = {options, dataset, fingerprint, err, .rc = 0};
    if (options->job && options->world_size > 1) streams_each(streams, compare, &comparison);
    return comparison.rc;
}
