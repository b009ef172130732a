#include "store/layout.h"

#include <assert.h>

#include "base/mapped.h"
#include "base/parallel.h"

struct hashing {
    const char *data;
    struct digest *pieces;
};

struct piece {
    struct span bytes;
    struct digest *digest;
};

static void read_piece(void *context) {
    struct piece *piece = context;
    *piece->digest = digest_of(piece->bytes.data, piece->bytes.size);
}

static int hash_piece(void *context, size_t worker, size_t begin, size_t end, struct error *err) {
    (void)worker;
    assert(begin % STORE_PIECE == 0 && end - begin <= STORE_PIECE);
    struct hashing *hashing = context;
    struct piece piece = {.bytes = {hashing->data + begin, end - begin},
                          .digest = &hashing->pieces[begin / STORE_PIECE]};
    if (mapped_try(piece.bytes, read_piece, &piece)) return 0;
    return error_set(err, -EBADMSG, "it was cut short, or its disk cannot read it");
}

int store_hash_pieces(const void *data, size_t size, size_t threads, struct array *digests,
                      struct error *err) {
    size_t before = digests->size;
    TRY(array_resize(digests, before + divide_up(size, STORE_PIECE) * sizeof(struct digest), err));
    struct hashing hashing = {.data = data,
                              .pieces = (struct digest *)((char *)digests->data + before)};
    return parallel_for(threads, size, STORE_PIECE, hash_piece, &hashing, err);
}
