/* Megatron's pairs of files. Two bytes give the size of the .idx, and the rest is the .bin. */
#include "documents.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct fuzz_reading reading = {"auto", {OPTION_UNSET, OPTION_UNSET}, FUZZ_IDS};
    if (size < 2) return 0;
    size_t index_size = MIN(data[0] | (size_t)data[1] << 8, size - 2);
    fuzz_named_file(".idx", data + 2, index_size);
    const char *path = fuzz_named_file(".bin", data + 2 + index_size, size - 2 - index_size);
    return fuzz_documents(&reading, path);
}
