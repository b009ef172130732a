/* Delimited text, as each kind reads it, with the files of maps and test sets. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_index("delimited", data, size);
}
