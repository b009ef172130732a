/* LIBSVM, and telling it from delimited text. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_index("libsvm", data, size);
}
