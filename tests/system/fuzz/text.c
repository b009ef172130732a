/* Plain text, and records with lists of ids or nested values. The first byte chooses the keys. */
#include "documents.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct fuzz_reading readings[] = {
        {"auto", {OPTION_UNSET, OPTION_UNSET}, FUZZ_TEXT},
        {"auto", {DOCUMENT_LINE, OPTION_UNSET}, FUZZ_TEXT},
        {"text", {DOCUMENT_PARAGRAPH, OPTION_UNSET}, FUZZ_TEXT},
        {"auto", {OPTION_UNSET, OPTION_UNSET}, FUZZ_IDS},
        {"auto", {OPTION_UNSET, OPTION_UNSET}, FUZZ_JSON},
    };
    if (!size) return 0;
    const char *path = fuzz_named_file(".txt", data + 1, size - 1);
    return fuzz_documents(&readings[*data % COUNT_OF(readings)], path);
}
