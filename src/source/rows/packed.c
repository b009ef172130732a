#include "source/rows/packed.h"

#include <assert.h>

enum { ALIGNMENT = sizeof(uint64_t) };

int packed_put_number(struct array *bytes, uint64_t number, struct error *err) {
    assert(bytes->size % ALIGNMENT == 0);
    return array_append(bytes, &number, sizeof number, err);
}

int packed_put_room(struct array *bytes, size_t size, void **data, struct error *err) {
    TRY(packed_put_number(bytes, size, err));
    size_t end = bytes->size + align_up(size, ALIGNMENT);
    TRY(array_reserve(bytes, end, err));
    char *start = (char *)bytes->data + bytes->size;
    memset(start + size, 0, end - bytes->size - size);
    bytes->size = end;
    *data = start;
    return 0;
}

int packed_put(struct array *bytes, const void *data, size_t size, struct error *err) {
    void *out;
    TRY(packed_put_room(bytes, size, &out, err));
    if (size) memcpy(out, data, size);
    return 0;
}

/* The length of each text, and then the characters of all. No record is as long as 4 GiB. */
int packed_put_texts(struct array *bytes, const struct span *texts, size_t count,
                     struct error *err) {
    void *out;
    TRY(packed_put_room(bytes, count * sizeof(uint32_t), &out, err));
    uint32_t *lengths = out;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        lengths[i] = (uint32_t)texts[i].size;
        total += texts[i].size;
    }
    TRY(packed_put_room(bytes, total, &out, err));
    char *characters = out;
    for (size_t i = 0; i < count; i++) {
        if (texts[i].size) memcpy(characters, texts[i].data, texts[i].size);
        characters += texts[i].size;
    }
    return 0;
}

static void skip(struct span *rest, size_t size) {
    assert(size <= rest->size);
    rest->data += size;
    rest->size -= size;
}

int packed_take_number(struct span *rest, uint64_t *number, struct error *err) {
    if (rest->size < sizeof *number) return packed_nonsense(err);
    memcpy(number, rest->data, sizeof *number);
    skip(rest, sizeof *number);
    return 0;
}

int packed_take(struct span *rest, size_t item_size, const void **data, size_t *count,
                struct error *err) {
    uint64_t size;
    TRY(packed_take_number(rest, &size, err));
    if (size > rest->size / ALIGNMENT * ALIGNMENT || size % item_size) return packed_nonsense(err);
    *data = rest->data;
    *count = size / item_size;
    skip(rest, align_up(size, ALIGNMENT));
    return 0;
}

int packed_take_copy(struct span *rest, size_t item_size, struct array *out, struct error *err) {
    const void *data;
    size_t count;
    TRY(packed_take(rest, item_size, &data, &count, err));
    out->size = 0;
    return array_append(out, data, count * item_size, err);
}

static bool is_continuation_byte(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

int packed_take_texts(struct span *rest, struct array *texts, struct error *err) {
    const void *data;
    size_t count;
    TRY(packed_take(rest, sizeof(uint32_t), &data, &count, err));
    const uint32_t *lengths = data;
    struct span characters;
    TRY(packed_take(rest, 1, &data, &characters.size, err));
    characters.data = data;
    /* If all are valid together, and none starts within a character, then each is valid. */
    if (!text_valid(characters)) return packed_nonsense(err);

    TRY(array_reserve(texts, count * sizeof(struct span), err));
    texts->size = count * sizeof(struct span);
    struct span *out = texts->data;
    for (size_t i = 0; i < count; i++) {
        if (lengths[i] > characters.size) return packed_nonsense(err);
        if (characters.size && is_continuation_byte(characters.data[0]))
            return packed_nonsense(err);
        out[i] = (struct span){characters.data, lengths[i]};
        skip(&characters, lengths[i]);
    }
    return characters.size ? packed_nonsense(err) : 0;
}
