/* The check of an index from outside, and the streams and lookups of any index that passes it. The
 * first byte is one of the sound indexes in published/, and the rest is a list of changes to it. */
#include "indexes/serving.h"

enum { INDEX_LIMIT = 32, CHANGE_LIMIT = 8, STREAMS_KNOWN = 200, STREAMS_SERVED = 4 };

static struct index_copy originals[INDEX_LIMIT];
static json_t *streams[INDEX_LIMIT];
static size_t index_count;

enum action {
    SET_WORD,
    SET_WORD_TO_EDGE,
    ADD_TO_WORD,
    ADD_TO_LATER_WORDS,
    SET_BYTE,
    SWAP_WORDS,
    RESIZE_ARRAY,
    REMOVE_ARRAY,
    BORROW_ARRAY, /* from any index */
    SET_NUMBER,
    ADD_TO_NUMBER,
    REMOVE_VALUE,
    BORROW_VALUE,
    BORROW_FIELD, /* of the info */
    ACTIONS,
};

struct change {
    uint8_t action, array;
    uint16_t place;
    int32_t value;
};

static const int64_t edges[] = {0,         1,          -1,         2,          255,       65536,
                                INT32_MAX, INT32_MIN,  0x3F800000, 0x7FC00000, 1LL << 32, 1LL << 62,
                                INT64_MAX, UINT32_MAX, 1 << 29,    1 << 30};

static int64_t edge_of(struct change change) {
    return edges[(uint32_t)change.value % COUNT_OF(edges)];
}

static void change_array(struct index_copy *copy, struct change change) {
    if (!copy->count) return;
    struct copied_array *array = &copy->arrays[change.array % copy->count];
    struct array *bytes = &array->bytes;
    uint32_t step = (uint32_t)(int8_t)change.value;
    if (change.action == REMOVE_ARRAY) {
        copy_remove(copy, array);
        return;
    }
    if (change.action == RESIZE_ARRAY) {
        int64_t size = (int64_t)bytes->size + (int8_t)change.value * (change.place % 2 ? 1 : 4);
        FUZZ_CHECK(array_resize(bytes, (size_t)MAX(size, 0), &(struct error){0}) == 0);
    }
    if (change.action == SET_BYTE && bytes->size)
        ((uint8_t *)bytes->data)[change.place % bytes->size] = (uint8_t)change.value;

    size_t count = bytes->size / sizeof(uint32_t);
    if (!count) return;
    uint32_t *words = bytes->data;
    size_t at = change.place % count;
    if (change.action == SET_WORD) words[at] = (uint32_t)change.value;
    if (change.action == SET_WORD_TO_EDGE) words[at] = (uint32_t)edge_of(change);
    if (change.action == ADD_TO_WORD) words[at] += step;
    if (change.action == ADD_TO_LATER_WORDS)
        for (size_t i = at; i < count; i += 2) words[i] += step;
    if (change.action == SWAP_WORDS) {
        uint32_t word = words[at];
        words[at] = words[(at + step) % count];
        words[(at + step) % count] = word;
    }
}

static struct copied_value value_at(json_t *meta, size_t number) {
    struct copied_value value = {0};
    size_t left = number;
    if (copy_find_value(meta, &left, &value) || left == number) return value;
    return value_at(meta, number % (number - left));
}

static void change_value(struct index_copy *copy, struct change change) {
    struct copied_value value = value_at(copy->meta, change.place);
    if (!value.holder) return;
    uint64_t sum =
        (uint64_t)json_integer_value(copied_json(&value)) + (uint64_t)(int8_t)change.value;
    json_t *json = NULL;
    if (change.action == SET_NUMBER) json = json_integer(edge_of(change));
    if (change.action == ADD_TO_NUMBER) json = json_integer((json_int_t)sum);
    if (change.action == BORROW_VALUE) {
        json_t *other = originals[change.array % index_count].meta;
        struct copied_value borrowed = value_at(other, (uint16_t)change.value);
        json = json_deep_copy(copied_json(&borrowed));
    }
    copy_set_value(&value, json);
}

static void borrow_field(struct index_copy *copy, const struct index_copy *other, size_t number) {
    json_t *info = json_object_get(other->meta, "info");
    void *field = json_object_iter(info);
    for (size_t i = 0; i < number % json_object_size(info); i++)
        field = json_object_iter_next(info, field);
    json_object_set_new(json_object_get(copy->meta, "info"), json_object_iter_key(field),
                        json_deep_copy(json_object_iter_value(field)));
}

static void apply(struct index_copy *copy, struct change change) {
    change.action %= ACTIONS;
    const struct index_copy *other = &originals[change.array % index_count];
    if (change.action == BORROW_ARRAY) {
        const struct copied_array *array = &other->arrays[change.place % other->count];
        copy_put(copy, array->name, array->bytes.data, array->bytes.size);
    } else if (change.action == BORROW_FIELD) {
        borrow_field(copy, other, change.place);
    } else if (change.action < BORROW_ARRAY) {
        change_array(copy, change);
    } else {
        change_value(copy, change);
    }
}

static void read_originals(void) {
    kernels_choose();
    glob_t found;
    FUZZ_CHECK(glob("published/*.index", 0, NULL, &found) == 0 && found.gl_pathc <= INDEX_LIMIT);
    for (; index_count < found.gl_pathc; index_count++) {
        copy_read(&originals[index_count], found.gl_pathv[index_count]);
        streams[index_count] = find_streams(found.gl_pathv[index_count], STREAMS_KNOWN);
    }
    globfree(&found);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct index_copy copy;
    if (!index_count) read_originals();
    if (!size || size > 1 + CHANGE_LIMIT * sizeof(struct change)) return 0;
    size_t choice = *data % index_count;
    copy_clone(&copy, &originals[choice]);
    size_t changes = (size - 1) / sizeof(struct change);
    for (size_t i = 0; i < changes; i++) {
        struct change change;
        memcpy(&change, data + 1 + i * sizeof change, sizeof change);
        apply(&copy, change);
    }
    struct error err;
    size_t first_stream = hash64(data, size) % STREAMS_KNOWN;
    int rc = verify_and_serve(&copy, streams[choice], first_stream, STREAMS_SERVED, &err);
    FUZZ_CHECK(rc == 0 || changes > 0);
    copy_free(&copy);
    return 0;
}
