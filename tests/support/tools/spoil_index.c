/* Spoils a sound index in one way after another, as a faulty writer might, and has each copy
 * checked. A copy that passes is served, and any harm that it does then aborts this program.
 *
 * usage: spoil_index INDEX [--sparingly]
 *
 * It prints a line of JSON for each copy: [array or value, fault, message or null]. For a large
 * index, --sparingly only sets the last word of each array to a huge value. */
#include "../../system/fuzz/indexes/serving.h"

enum {
    STREAMS = 60,
    STREAMS_PER_COPY = 3,
    EDGE_WORDS = 6, /* are spoilt at the start of an array; no struct in one has more */
};

static struct index_copy original, copy;
static json_t *streams;

/* Tries the copy, and makes a fresh one. */
static void try_copy(const char *subject, const char *fault, size_t stream_count) {
    static size_t first_stream;
    struct error err;
    int rc = verify_and_serve(&copy, streams, first_stream, stream_count, &err);
    if (!rc) first_stream += stream_count;
    json_t *line = json_pack("[sss?]", subject, fault, rc < 0 ? err.message : NULL);
    json_dumpf(line, stdout, 0);
    putchar('\n');
    json_decref(line);
    copy_free(&copy);
    copy_clone(&copy, &original);
}

static void set_huge(size_t array, size_t word) {
    struct array *bytes = &copy.arrays[array].bytes;
    size_t at = word * sizeof(uint32_t);
    memcpy((char *)bytes->data + at, "\xFE\xFF\xFF\x7E", MIN(bytes->size - at, sizeof(uint32_t)));
    try_copy(original.arrays[array].name, "huge", STREAMS_PER_COPY);
}

/* A small change keeps a value within its bounds, so only a comparison can find it. */
static void flip_bit(size_t array, size_t word) {
    ((uint8_t *)copy.arrays[array].bytes.data)[word * sizeof(uint32_t)] ^= 1;
    try_copy(original.arrays[array].name, "flipped", STREAMS_PER_COPY);
}

static void spoil_array(size_t array) {
    const char *name = original.arrays[array].name;
    size_t size = original.arrays[array].bytes.size;
    const size_t cuts[] = {1, 4, 8, 16, size};
    for (size_t i = 0; i < COUNT_OF(cuts); i++) {
        if (!cuts[i] || cuts[i] > size) continue;
        copy.arrays[array].bytes.size -= cuts[i];
        try_copy(name, "short", STREAMS_PER_COPY);
    }
    copy_remove(&copy, &copy.arrays[array]);
    try_copy(name, "missing", STREAMS_PER_COPY);

    size_t words = divide_up(size, sizeof(uint32_t));
    for (size_t word = 0; word < words; word++) {
        if (word >= EDGE_WORDS && word != words / 2 && word != words - 1) continue;
        set_huge(array, word);
        flip_bit(array, word);
    }
}

/* Returns false if there is no such value. */
static bool spoil_value(size_t number, const char *fault, json_t *json) {
    struct copied_value value;
    if (!copy_find_value(copy.meta, &number, &value)) {
        json_decref(json);
        return false;
    }
    copy_set_value(&value, json);
    try_copy(value.path, fault, 1);
    return true;
}

static void spoil_everything(void) {
    copy.layout++;
    try_copy("layout", "later", 1);
    for (size_t array = 0; array < original.count; array++) spoil_array(array);
    for (size_t number = 0; spoil_value(number, "missing", NULL); number++)
        spoil_value(number, "huge", json_integer(INT32_MAX - 1));
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    kernels_choose();
    copy_read(&original, argv[1]);
    streams = find_streams(argv[1], argc > 2 ? STREAMS_PER_COPY : STREAMS);
    copy_clone(&copy, &original);
    try_copy("index", "none", json_array_size(streams));
    if (argc == 2) spoil_everything();
    for (size_t array = 0; argc > 2 && array < original.count; array++) {
        size_t size = original.arrays[array].bytes.size;
        if (size) set_huge(array, (size - 1) / sizeof(uint32_t));
    }
    copy_free(&copy);
    copy_free(&original);
    json_decref(streams);
    return 0;
}
