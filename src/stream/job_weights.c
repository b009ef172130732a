#include "stream/job_weights.h"

#include "wire/message.h"

#define SAME_WEIGHTS "give every rank the same weights, and change them after the same step"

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

/* Such a rank may be about to load the state that another has loaded, which brings its weights. */
static bool is_untouched(const json_t *state) {
    return phase_of(state) == 0 && rows_before(state) == 0;
}

const char *job_weights_compare(const json_t *first, const json_t *second) {
    if (is_untouched(first) != is_untouched(second)) return NULL;
    if (wire_int(mixture_of(first), "samples") != wire_int(mixture_of(second), "samples"))
        return "and other weights or another number of samples; give every rank the same";
    if (phase_of(first) == phase_of(second)) {
        if (json_equal(mixture_of(first), mixture_of(second))) return NULL;
        return "which are other weights or were set at another position; " SAME_WEIGHTS;
    }
    const json_t *ahead = phase_of(first) > phase_of(second) ? first : second;
    const json_t *behind = ahead == first ? second : first;
    if (rows_before(behind) <= (uint64_t)wire_int(mixture_of(ahead), "start")) return NULL;
    return "and one of the two has gone past a change of the weights without it; " SAME_WEIGHTS;
}
