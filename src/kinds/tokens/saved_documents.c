#include "kinds/tokens/saved_documents.h"

#include "kinds/tokens/token_corpus.h"
#include "source/rows/packed.h"

/* The tokens take 16 bits each if all of the block's fit in that. */
int documents_save(const struct documents *documents, struct array *bytes, struct error *err) {
    const uint32_t *tokens = documents->tokens.data;
    size_t count = documents->tokens.size / sizeof *tokens;
    uint32_t all_bits = 0;
    for (size_t i = 0; i < count; i++) all_bits |= tokens[i];
    bool is_narrow = all_bits <= UINT16_MAX;

    TRY(packed_put_number(bytes, documents->empty_count, err));
    TRY(packed_put(bytes, documents->starts.data, documents->starts.size, err));
    TRY(packed_put_number(bytes, is_narrow, err));
    if (!is_narrow) return packed_put(bytes, tokens, documents->tokens.size, err);
    void *narrow;
    TRY(packed_put_room(bytes, count * sizeof(uint16_t), &narrow, err));
    narrow_tokens(narrow, tokens, count);
    return 0;
}

static int load_tokens(struct array *out, struct span *bytes, struct error *err) {
    uint64_t is_narrow;
    TRY(packed_take_number(bytes, &is_narrow, err));
    if (!is_narrow) return packed_take_copy(bytes, sizeof(uint32_t), out, err);
    const void *data;
    size_t count;
    TRY(packed_take(bytes, sizeof(uint16_t), &data, &count, err));
    TRY(array_reserve(out, count * sizeof(uint32_t), err));
    out->size = count * sizeof(uint32_t);
    const uint16_t *restrict narrow = data;
    uint32_t *restrict tokens = out->data;
    for (size_t i = 0; i < count; i++) tokens[i] = narrow[i];
    return 0;
}

int documents_load(struct documents *documents, const struct token_vocabulary *vocabulary,
                   struct span *bytes, struct error *err) {
    uint64_t empty_count;
    TRY(packed_take_number(bytes, &empty_count, err));
    if (empty_count > UINT32_MAX) return packed_nonsense(err);
    documents->empty_count = empty_count;
    TRY(packed_take_copy(bytes, sizeof(size_t), &documents->starts, err));
    TRY(load_tokens(&documents->tokens, bytes, err));

    const uint32_t *tokens = documents->tokens.data;
    size_t count = documents->tokens.size / sizeof *tokens;
    const size_t *starts = documents->starts.data;
    for (size_t i = 0; i < documents->starts.size / sizeof *starts; i++)
        if (starts[i] > count || (i > 0 && starts[i] < starts[i - 1])) return packed_nonsense(err);
    int32_t highest = 0;
    for (size_t i = 0; i < count; i++) highest = MAX(highest, (int32_t)(tokens[i] & ~NOT_TARGET));
    return token_vocabulary_check(vocabulary, &highest, 1, err) < 0 ? packed_nonsense(err) : 0;
}
