/* Opening and verifying an index file. */
#include "fuzz.h"
#include "store/layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct array file = {0};
    struct error err;
    FUZZ_CHECK(array_append(&file, data, size, &err) == 0);
    /* Mostly the header is put right, as nothing would get past its checksum. */
    struct store_header *header = file.data;
    if (size % 8 && size >= sizeof *header && header->directory_offset <= size) {
        header->directory_size = size - header->directory_offset;
        header->directory_digest =
            digest_of(data + header->directory_offset, header->directory_size);
    }
    struct version *version;
    int rc = version_open(&version, "data", fuzz_file(file.data, size), &err);
    if (!rc) rc = store_verify(version->store, 1, &err);
    fuzz_check_result(rc, &err);
    version_release(&version);
    array_free(&file);
    return 0;
}
