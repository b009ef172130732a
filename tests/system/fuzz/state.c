/* A saved state as JSON, and the batch that it leads to. The first byte is the dataset. */
#include "batch/state.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_t *state = size ? json_loadb((const char *)data + 1, size - 1, 0, NULL) : NULL;
    if (!state) return 0;
    json_t *options = json_pack("{sisisi}", "batch_size", 3, "rank", 1, "world_size", 2);
    if (strcmp(fuzz_version(*data)->kind->name, "tokens") == 0)
        json_object_set_new(options, "sequence_length", json_integer(9));
    struct plan plan;
    struct cursor cursor, again;
    struct error err;
    FUZZ_CHECK(plan_init(&plan, fuzz_version(*data), options, &err) == 0 &&
               plan_prepare(&plan, &err) == 0);
    int rc = state_read(&plan, state, &cursor, &err);
    fuzz_check_result(rc, &err);
    if (!rc) {
        fuzz_fill(&plan, cursor);
        json_t *written = state_write(&plan, cursor);
        FUZZ_CHECK(cursor.epoch > PERMUTATION_LIMIT ||
                   (state_read(&plan, written, &again, &err) == 0 && again.epoch == cursor.epoch &&
                    again.position == cursor.position));
        json_decref(written);
    }
    plan_free(&plan);
    json_decref(options);
    json_decref(state);
    return 0;
}
