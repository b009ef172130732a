/* Compressed files and archives. */
#include "fuzz.h"

/* A few bytes of header may ask for a window of gigabytes. That then fails as it would without the
 * memory, rather than ending the run. */
const char *__asan_default_options(void);
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=200";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_index("packed", data, size);
}
