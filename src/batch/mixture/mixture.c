#include "batch/mixture/mixture.h"

#include <assert.h>
#include <stdlib.h>

#include "base/hash.h"
#include "batch/mixture/weights.h"
#include "sample/draw.h"
#include "sample/permutation.h"

static int refuse_state(struct error *err) {
    return error_set(
        err, -EINVAL,
        "the state's 'mixture' is not as it was saved; pass a stream's state unchanged");
}

/* False unless the value is a whole number from 0 to 2^62. */
static bool read_count(const json_t *value, uint64_t *count) {
    *count = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && *count <= PERMUTATION_LIMIT;
}

/* Lists a part as [weight, count] under its name. */
static int hold_part(struct mixture *mixture, const char *name, uint64_t weight, uint64_t count,
                     struct error *err) {
    json_t *entry = json_pack("[II]", (json_int_t)weight, (json_int_t)count);
    return json_object_set_new(mixture->held, name, entry) < 0 ? error_memory(err) : 0;
}

static int hold_saved_parts(struct mixture *mixture, const json_t *saved, struct error *err) {
    const json_t *names = json_object_get(saved, "parts");
    uint64_t all_weights = 0;
    uint64_t all_counts = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        uint64_t weight, count;
        if (!name || json_object_get(mixture->held, name) ||
            !read_count(json_array_get(json_object_get(saved, "weights"), i), &weight) ||
            !read_count(json_array_get(json_object_get(saved, "counts"), i), &count))
            return refuse_state(err);
        all_weights += weight;
        all_counts += count;
        if (all_weights > PERMUTATION_LIMIT || all_counts > PERMUTATION_LIMIT)
            return refuse_state(err);
        TRY(hold_part(mixture, name, weight, count, err));
    }
    bool is_whole = read_count(json_object_get(saved, "samples"), &mixture->samples) &&
                    read_count(json_object_get(saved, "phase"), &mixture->phase) &&
                    read_count(json_object_get(saved, "start"), &mixture->start) &&
                    read_count(json_object_get(saved, "previous"), &mixture->previous);
    if (!is_whole || !all_weights || !mixture->samples || all_counts != mixture->start)
        return refuse_state(err);
    return 0;
}

static int read_state(struct mixture *mixture, const json_t *state, json_t *opened_with,
                      struct error *err) {
    const json_t *saved = json_object_get(state, "mixture");
    if (!saved)
        return error_set(err, -EINVAL,
                         "the state is of one dataset, and this stream is a mixture; open the "
                         "stream as the saved one was");
    TRY(hold_saved_parts(mixture, saved, err));
    const char *name;
    json_t *weight;
    json_object_foreach (opened_with, name, weight)
        if (json_object_get(mixture->held, name)) return 0;
    return error_set(err, -ESTALE,
                     "the state is of other data: it has none of this mixture's parts; open the "
                     "stream as the saved one was");
}

/* Adds the parts that are not held yet, with their weights or else with 0. */
static int hold_new_parts(struct mixture *mixture, json_t *weights, bool with_weights,
                          struct error *err) {
    const char *name;
    json_t *weight;
    json_object_foreach (weights, name, weight) {
        if (json_object_get(mixture->held, name)) continue;
        TRY(hold_part(mixture, name, with_weights ? (uint64_t)json_integer_value(weight) : 0, 0,
                      err));
    }
    return 0;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int list_parts(struct mixture *mixture, struct error *err) {
    if (json_object_size(mixture->held) > MIXER_PART_LIMIT)
        return error_set(err, -E2BIG,
                         "the mixture would have %zu parts, with those of weight 0, and the limit "
                         "is %d",
                         json_object_size(mixture->held), MIXER_PART_LIMIT);
    const char *name;
    json_t *entry;
    json_object_foreach (mixture->held, name, entry) mixture->names[mixture->count++] = name;
    qsort(mixture->names, mixture->count, sizeof *mixture->names, compare_names);
    for (size_t part = 0; part < mixture->count; part++) {
        entry = json_object_get(mixture->held, mixture->names[part]);
        mixture->weights[part] = (uint64_t)json_integer_value(json_array_get(entry, 0));
        mixture->counts[part] = (uint64_t)json_integer_value(json_array_get(entry, 1));
    }
    return 0;
}

static const json_t *field_of(const json_t *request, const char *name) {
    const json_t *value = json_object_get(request, name);
    return json_is_null(value) ? NULL : value;
}

static int read_parts(struct mixture *mixture, const json_t *request, json_t *opened_with,
                      struct error *err) {
    const json_t *state = field_of(request, "state");
    const json_t *next_weights = field_of(request, "weights");
    if (state)
        TRY(read_state(mixture, state, opened_with, err));
    else
        TRY(hold_new_parts(mixture, opened_with, true, err));
    if (next_weights) {
        TRY(weights_read(next_weights, &mixture->next_weights, err));
        TRY(hold_new_parts(mixture, mixture->next_weights, false, err));
    }
    return list_parts(mixture, err);
}

int mixture_read(struct mixture **mixture, const json_t *request, struct error *err) {
    json_t *opened_with;
    *mixture = NULL;
    TRY(weights_read(json_object_get(request, "dataset"), &opened_with, err));
    *mixture = calloc(1, sizeof **mixture);
    if (*mixture) (*mixture)->held = json_object();
    bool has_memory = *mixture && (*mixture)->held;
    int rc = has_memory ? read_parts(*mixture, request, opened_with, err) : error_memory(err);
    json_decref(opened_with);
    if (rc < 0) mixture_free(mixture);
    return rc;
}

void mixture_free(struct mixture **handle) {
    struct mixture *mixture = *handle;
    if (!mixture) return;
    json_decref(mixture->next_weights);
    json_decref(mixture->held);
    free(mixture);
    *handle = NULL;
}

/* Each phase draws its own offsets. So short phases do not all begin with the same parts. */
void mixture_prepare(struct mixture *mixture, uint64_t key) {
    mixer_init(&mixture->mixer, mixture->weights, mixture->count, draw_key(key, mixture->start));
}

/* Of all phases up to this one. It has 31 bits, which any store of checkpoints keeps. */
static uint64_t hash_phases(const struct mixture *mixture) {
    uint64_t hash = draw_key(mixture->previous, mixture->start);
    for (size_t part = 0; part < mixture->count; part++) {
        if (!mixture->weights[part]) continue;
        hash = draw_key(hash, hash64(mixture->names[part], strlen(mixture->names[part])));
        hash = draw_key(hash, mixture->weights[part]);
    }
    return hash >> 33;
}

void mixture_change(struct mixture *mixture, uint64_t row, uint64_t key) {
    assert(mixture->next_weights && row >= mixture->start);
    mixture->previous = hash_phases(mixture);
    mixer_add_counts(&mixture->mixer, row - mixture->start, mixture->counts);
    for (size_t part = 0; part < mixture->count; part++) {
        const json_t *weight = json_object_get(mixture->next_weights, mixture->names[part]);
        mixture->weights[part] = (uint64_t)json_integer_value(weight);
    }
    json_decref(mixture->next_weights);
    mixture->next_weights = NULL;
    mixture->phase++;
    mixture->start = row;
    mixture_prepare(mixture, key);
}

double mixture_share(const struct mixture *mixture, size_t part) {
    uint64_t total = 0;
    for (size_t i = 0; i < mixture->count; i++) total += mixture->weights[i];
    return (double)mixture->weights[part] / (double)total;
}

/* Flat lists, since some checkpoint libraries store each member of a map under a key of its own,
 * and then could not load a state that has more parts than the stream. */
json_t *mixture_write(const struct mixture *mixture) {
    json_t *saved =
        json_pack("{sIsIsIsIsIs[]s[]s[]}", "samples", (json_int_t)mixture->samples, "phase",
                  (json_int_t)mixture->phase, "start", (json_int_t)mixture->start, "previous",
                  (json_int_t)mixture->previous, "hash", (json_int_t)hash_phases(mixture), "parts",
                  "weights", "counts");
    int rc = 0;
    for (size_t part = 0; part < mixture->count; part++) {
        rc |= json_array_append_new(json_object_get(saved, "parts"),
                                    json_string(mixture->names[part]));
        rc |= json_array_append_new(json_object_get(saved, "weights"),
                                    json_integer((json_int_t)mixture->weights[part]));
        rc |= json_array_append_new(json_object_get(saved, "counts"),
                                    json_integer((json_int_t)mixture->counts[part]));
    }
    if (rc == 0) return saved;
    json_decref(saved);
    return NULL;
}

struct excerpt mixture_name(const struct mixture *mixture) {
    char text[2 * sizeof(struct excerpt)] = "";
    for (size_t part = 0; part < mixture->count && strlen(text) + 1 < sizeof text; part++)
        if (mixture->weights[part])
            text_append(text, sizeof text, "%s%s=%.3g", *text ? "," : "", mixture->names[part],
                        mixture_share(mixture, part));
    return excerpt(span_of(text));
}
