/* llm.c, .npy and bare token files. The first byte chooses the keys. */
#include "documents.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct fuzz_reading readings[] = {
        {"llmc", {OPTION_UNSET, OPTION_UNSET}, FUZZ_IDS},
        {"raw", {OPTION_UNSET, OPTION_UNSET}, FUZZ_IDS},
        {"auto", {OPTION_UNSET, TOKEN_UINT16}, FUZZ_IDS},
        {"raw", {OPTION_UNSET, TOKEN_UINT32}, FUZZ_IDS},
    };
    if (!size) return 0;
    return fuzz_documents(&readings[*data % COUNT_OF(readings)], fuzz_file(data + 1, size - 1));
}
