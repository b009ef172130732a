/* JSON Lines and arrays of objects. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_index("jsonl", data, size);
}
