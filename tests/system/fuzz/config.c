/* The config: YAML, the option tables, and each kind's checks. */
#include "config/config.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct config config;
    struct error err;
    json_t *overrides = json_object();
    log_set_level(LOG_ERROR);
    fuzz_check_result(config_load(&config, fuzz_file(data, size), overrides, &err), &err);
    config_free(&config);
    json_decref(overrides);
    return 0;
}
