#include "monitor/mixture_totals.h"

struct group {
    const struct stream *first;
    uint64_t samples[MIXER_PART_LIMIT];
};

static bool are_one_run(const struct stream *a, const struct stream *b) {
    if (a->job_share != b->job_share || a->plan.part_count != b->plan.part_count) return false;
    for (size_t i = 0; i < a->plan.part_count; i++)
        if (a->plan.parts[i].version != b->plan.parts[i].version ||
            a->plan.mixture->weights[i] != b->plan.mixture->weights[i])
            return false;
    return true;
}

/* A stream is left out if memory runs out. */
void mixture_totals_add(struct array *totals, const struct stream *stream) {
    if (!stream->plan.mixture || stream->planning) return;
    size_t count = totals->size / sizeof(struct group);
    size_t index = 0;
    while (index < count && !are_one_run(((struct group *)totals->data)[index].first, stream))
        index++;
    struct error err;
    if (index == count && array_resize(totals, (count + 1) * sizeof(struct group), &err) < 0)
        return;
    struct group *group = (struct group *)totals->data + index;
    group->first = stream;
    for (size_t i = 0; i < stream->plan.part_count; i++)
        group->samples[i] += stream->meter.parts[i].samples;
}

static json_t *describe_group(const struct group *group) {
    const struct plan *plan = &group->first->plan;
    json_t *parts = json_array();
    for (size_t i = 0; i < plan->part_count; i++) {
        const struct version *version = plan->parts[i].version;
        json_array_append_new(parts, json_pack("{sssssfsI}", "name", version->name, "fingerprint",
                                               version->fingerprint, "weight",
                                               mixture_share(plan->mixture, i), "samples_sent",
                                               (json_int_t)group->samples[i]));
    }
    return json_pack("{ssss?sssssIso}", "client", group->first->address.client.text, "job",
                     plan->options.job, "dataset", group->first->name.text, "split",
                     plan->options.split, "world_size", (json_int_t)plan->options.world_size,
                     "parts", parts);
}

json_t *mixture_totals_take(struct array *totals) {
    json_t *list = json_array();
    const struct group *groups = totals->data;
    for (size_t i = 0; i < totals->size / sizeof *groups; i++)
        json_array_append_new(list, describe_group(&groups[i]));
    array_free(totals);
    return list;
}
