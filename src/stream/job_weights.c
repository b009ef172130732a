#include "stream/job_weights.h"

#include "wire/message.h"

#define SAME_WEIGHTS "give every rank the same weights, and change them after the same step"
#define OTHER_WEIGHTS "which are other weights or were set at another position; " SAME_WEIGHTS

static const json_t *mixture_of(const json_t *state) {
    return json_object_get(state, "mixture");
}

/* Both lists are in order. */
bool job_weights_share_a_part(const json_t *first, const json_t *second) {
    const json_t *lists[] = {json_object_get(mixture_of(first), "parts"),
                             json_object_get(mixture_of(second), "parts")};
    size_t places[] = {0, 0};
    for (;;) {
        const char *a = json_string_value(json_array_get(lists[0], places[0]));
        const char *b = json_string_value(json_array_get(lists[1], places[1]));
        if (!a || !b) return false;
        int order = strcmp(a, b);
        if (order == 0) return true;
        places[order > 0]++;
    }
}

static uint64_t rows_before(const json_t *state) {
    return (uint64_t)wire_int(state, "epoch") * (uint64_t)wire_int(mixture_of(state), "samples") +
           (uint64_t)wire_int(state, "position");
}

static int64_t phase_of(const json_t *state) {
    return wire_int(mixture_of(state), "phase");
}

/* Such a rank may be about to load the state that the other has loaded, which brings its weights.
 */
static bool is_still_to_resume(const json_t *state, const json_t *other) {
    return phase_of(state) == 0 && rows_before(state) == 0 && rows_before(other) > 0;
}

const char *job_weights_compare(const json_t *joining, const json_t *open) {
    if (is_still_to_resume(joining, open) || is_still_to_resume(open, joining)) return NULL;
    if (wire_int(mixture_of(joining), "samples") != wire_int(mixture_of(open), "samples"))
        return "and other weights or another number of samples; give every rank the same";
    if (phase_of(joining) == phase_of(open))
        return json_equal(mixture_of(joining), mixture_of(open)) ? NULL : OTHER_WEIGHTS;

    const json_t *ahead = phase_of(joining) > phase_of(open) ? joining : open;
    const json_t *behind = ahead == joining ? open : joining;
    bool is_one_behind = phase_of(behind) == phase_of(ahead) - 1;
    if (is_one_behind &&
        wire_int(mixture_of(behind), "hash") != wire_int(mixture_of(ahead), "previous"))
        return OTHER_WEIGHTS;
    /* An open rank is given the benefit of the doubt: a client that keeps its stream alive reopens
     * it after the batches that it still holds. */
    if (behind == open || rows_before(behind) <= (uint64_t)wire_int(mixture_of(ahead), "start"))
        return NULL;
    return "and this rank has gone past that change of the weights without it; " SAME_WEIGHTS;
}
