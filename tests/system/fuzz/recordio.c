/* RecordIO and its protobuf records. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_index("recordio", data, size);
}
