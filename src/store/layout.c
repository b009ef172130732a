#include "store/layout.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/parallel.h"

enum { PIECE = 1 << 20 };

struct hashing {
    const char *data;
    struct digest *pieces;
};

static int hash_piece(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    (void)worker, (void)err;
    struct hashing *hashing = context;
    hashing->pieces[begin / PIECE] = digest_of(hashing->data + begin, end - begin);
    return 0;
}

int store_digest(const void *data, size_t size, size_t threads, struct digest *digest,
                 struct error *err) {
    size_t count = divide_up(size, PIECE);
    struct hashing hashing = {data, array_zeroed(count, sizeof(struct digest))};
    if (!hashing.pieces) return error_memory(err);
    int rc = parallel_for(threads, size, PIECE, hash_piece, &hashing, err);
    *digest = digest_of(hashing.pieces, count * sizeof(struct digest));
    free(hashing.pieces);
    return rc;
}
