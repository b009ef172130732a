/* A request, from its bytes to the first and the last batch of its stream. The first byte is the
 * dataset. */
#include "fuzz.h"
#include "wire/message.h"

static int serve(struct plan *plan, struct version *version, const json_t *request,
                 struct error *err) {
    TRY(plan_init(plan, version, json_object_get(request, "options"), err));
    TRY(plan_prepare(plan, err));
    json_decref(layout_describe(&plan->layout));
    fuzz_fill(plan, (struct cursor){0});
    fuzz_fill(plan, plan_advance(plan, (struct cursor){0}, plan_steps_left(plan, 0) - 1));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_t *request, *again;
    struct error err;
    if (!size) return 0;
    int rc = wire_decode((struct span){(const char *)data + 1, size - 1}, &request, &err);
    fuzz_check_result(rc, &err);
    if (rc < 0) return 0;
    struct array bytes = {0};
    FUZZ_CHECK(wire_encode(request, &bytes, &err) == 0 &&
               wire_decode((struct span){bytes.data, bytes.size}, &again, &err) == 0 &&
               json_equal(request, again));
    struct plan plan;
    fuzz_check_result(serve(&plan, fuzz_version(*data), request, &err), &err);
    plan_free(&plan);
    array_free(&bytes);
    json_decref(again);
    json_decref(request);
    return 0;
}
