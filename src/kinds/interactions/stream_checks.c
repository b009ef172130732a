#include "kinds/interactions/stream_checks.h"

#define DEFAULT_ALPHA 0.75

enum { ALPHA_LIMIT = 10 };

static int check_training(const struct interactions_plan *stream, struct error *err) {
    if (stream->shape == SHAPE_SEQUENCE && stream->history == 0)
        return error_set(err, -EINVAL,
                         "shape=\"sequence\" needs history=L, the length of a window");
    if (stream->shape != SHAPE_SEQUENCE &&
        (stream->windows != WINDOWS_ALL || stream->mask != OPTION_UNSET))
        return error_set(err, -EINVAL, "%s needs shape=\"sequence\"",
                         stream->mask != OPTION_UNSET ? "mask" : "windows");
    if (stream->sampler != SAMPLER_LOGGED) return 0;
    if (stream->logq || stream->candidates != CANDIDATES_ALL)
        return error_set(err, -EINVAL,
                         "sampler=\"logged\" takes what each user was shown; leave out %s",
                         stream->logq ? "logq" : "candidates");
    return 0;
}

static int check_evaluation(const struct interactions_plan *stream, struct error *err) {
    if (stream->sampler == SAMPLER_LOGGED)
        return error_set(err, -EINVAL, "sampler=\"logged\" is for train only; leave it out");
    if (stream->negatives == NEGATIVES_ALL || stream->published_starts) {
        if (stream->sampler == SAMPLER_UNIFORM && stream->candidates != CANDIDATES_TRAIN) return 0;
        return error_set(err, -EINVAL, "no negatives are drawn with %s; leave out %s",
                         stream->negatives == NEGATIVES_ALL ? "negatives=\"all\""
                                                            : "test_negatives_path",
                         stream->sampler == SAMPLER_UNIFORM ? "candidates" : "sampler");
    }
    if (stream->sampler == SAMPLER_UNIFORM || stream->negatives <= POPULAR_CANDIDATE_LIMIT)
        return 0;
    return error_set(
        err, -E2BIG,
        "evaluation draws at most %d negatives by popularity; lower negatives, or rank "
        "with negatives=\"all\"",
        POPULAR_CANDIDATE_LIMIT);
}

int stream_checks_run(const struct kind_plan *plan, const struct interactions_plan *stream,
                      struct error *err) {
    if (plan->split != SPLIT_TRAIN && stream->shape != SHAPE_POINTWISE)
        return error_set(err, -EINVAL,
                         "shape=\"%s\" is for train only; other splits have a row for each "
                         "pair as it is, with negatives=N or negatives=\"all\", and take history=L",
                         json_string_value(json_object_get(plan->resolved, "shape")));
    if ((stream->logq || (stream->seen && stream->negatives != NEGATIVES_ALL)) &&
        stream->shape != SHAPE_PAIRWISE)
        return error_set(err, -EINVAL, "%s needs shape=\"pairwise\", on train",
                         stream->logq ? "logq" : "seen");
    if (stream->alpha < 0 || stream->alpha > ALPHA_LIMIT)
        return error_set(err, -EINVAL, "alpha must be from 0 to %d, not %g", ALPHA_LIMIT,
                         stream->alpha);
    if (stream->sampler != SAMPLER_POPULARITY && stream->alpha != DEFAULT_ALPHA)
        return error_set(err, -EINVAL, "alpha needs sampler=\"popularity\"");
    return plan->split == SPLIT_TRAIN ? check_training(stream, err) : check_evaluation(stream, err);
}
