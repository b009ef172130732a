#include "daemon/admission.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/descriptors.h"

struct comparison {
    const struct plan *plan;
    struct error *err;
    int rc;
};

static bool in_one_job(const struct plan *a, const struct plan *b) {
    return b->options.job && strcmp(a->options.job, b->options.job) == 0 &&
           a->version->dataset == b->version->dataset && a->of_kind.split == b->of_kind.split &&
           a->options.world_size == b->options.world_size;
}

static void compare(struct stream *stream, void *context) {
    struct comparison *comparison = context;
    const struct plan *own = comparison->plan, *other = &stream->plan;
    if (comparison->rc || !in_one_job(own, other)) return;
    const struct stream_options *a = &own->options, *b = &other->options;
    char difference[256] = "";
    if (a->seed != b->seed)
        snprintf(difference, sizeof difference,
                 "seed %" PRId64 ", not %" PRId64
                 "; give every rank the same seed, not seed + rank",
                 b->seed, a->seed);
    else if (a->batch_size != b->batch_size)
        snprintf(difference, sizeof difference,
                 "batch_size %" PRId64 ", not %" PRId64 "; give every rank the same one",
                 b->batch_size, a->batch_size);
    else if (strcmp(own->version->fingerprint, other->version->fingerprint) != 0)
        snprintf(difference, sizeof difference,
                 "fingerprint %s, not %s, as the data changed in between; open this one with that "
                 "fingerprint",
                 other->version->fingerprint, own->version->fingerprint);
    int64_t rank = b->rank;
    if (*difference && stream_probe(stream, 0))
        comparison->rc = error_set(
            comparison->err, -EEXIST,
            "the ranks of job '%s' would not cover an epoch exactly: rank %" PRId64 " has %s",
            excerpt(span_of(a->job)).text, rank, difference);
}

static int check_count(const struct streams *streams, struct error *err) {
    if (streams->count >= (size_t)streams->keys->max_streams)
        return error_set(
            err, -EBUSY,
            "the daemon has max_streams (%zu) streams open; raise that, or close a stream",
            streams->count);
    return descriptors_check(streams->count, err);
}

int admission_check(struct streams *streams, const struct plan *plan, struct error *err) {
    if (check_count(streams, err) < 0) {
        streams_probe(streams);
        TRY(check_count(streams, err));
    }
    struct comparison comparison = {plan, err, .rc = 0};
    if (plan->options.job && plan->options.world_size > 1)
        streams_each(streams, compare, &comparison);
    return comparison.rc;
}
