/* A request for a mixture as JSON, from its weights and its state to a batch. The first byte is the
 * dataset, which stands in for every part. */
#include "batch/state.h"
#include "fuzz.h"

static int serve(struct plan *plan, const json_t *request, struct error *err) {
    const json_t *state = json_object_get(request, "state");
    struct cursor cursor = {0};
    TRY(plan_prepare(plan, err));
    if (json_is_object(state)) TRY(state_read(plan, state, &cursor, err));
    plan_change_weights(plan, cursor);
    json_decref(plan_info(plan));
    fuzz_fill(plan, cursor);
    json_decref(state_write(plan, cursor));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_t *request = size ? json_loadb((const char *)data + 1, size - 1, 0, NULL) : NULL;
    struct mixture *mixture;
    struct error err;
    int rc = mixture_read(&mixture, request, &err);
    if (!rc) {
        static struct version copies[MIXER_PART_LIMIT];
        struct version *versions[MIXER_PART_LIMIT];
        for (size_t i = 0; i < mixture->count; i++) {
            copies[i] = *fuzz_version(*data);
            copies[i].name = mixture->names[i];
            versions[i] = &copies[i];
        }
        struct plan plan;
        rc = plan_init_mixture(&plan, mixture, versions, json_object_get(request, "options"), &err);
        if (!rc) rc = serve(&plan, request, &err);
        plan_free(&plan);
    }
    fuzz_check_result(rc, &err);
    json_decref(request);
    return 0;
}
