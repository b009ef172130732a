#include "store/layout.h"

#include <assert.h>

#include "base/parallel.h"

struct hashing {
    const char *data;
    struct digest *pieces;
};

static int hash_piece(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    (void)worker;
    (void)err;
    assert(begin % STORE_PIECE == 0 && end - begin <= STORE_PIECE);
    struct hashing *hashing = context;
    hashing->pieces[begin / STORE_PIECE] = digest_of(hashing->data + begin, end - begin);
    return 0;
}

int store_hash_pieces(const void *data, size_t size, size_t threads, struct array *digests,
                      struct error *err) {
    size_t before = digests->size;
    TRY(array_resize(digests, before + divide_up(size, STORE_PIECE) * sizeof(struct digest), err));
    struct hashing hashing = {.data = data,
                              .pieces = (struct digest *)((char *)digests->data + before)};
    return parallel_for(threads, size, STORE_PIECE, hash_piece, &hashing, err);
}
