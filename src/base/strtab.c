#include "base/strtab.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

/* A string of up to seven bytes is its own key, with its length in the top byte, so most ids are
 * found without touching their text. A longer one is keyed by a hash. No key is 0. */
struct strtab_slot {
    uint64_t key;
    uint32_t number;
};

enum { SHORT_LIMIT = 7, GROUP = 64 };

static uint64_t key_of(struct span text) {
    if (text.size > SHORT_LIMIT) return hash64(text.data, text.size) | UINT64_C(1) << 63;
    uint64_t word;
    memcpy(&word, text.data, sizeof word);
    return (word & ((UINT64_C(1) << 8 * text.size) - 1)) | (text.size + 1) << 56;
}

static size_t home_of(uint64_t key, unsigned bits) {
    key *= UINT64_C(0x9E3779B97F4A7C15);
    return ((key ^ key >> 32) * UINT64_C(0xD6E8FEB86659FD93)) >> (64 - bits);
}

static int grow(struct strtab *table, struct error *err) {
    unsigned bits = table->slots ? table->slot_bits + 1 : 10;
    size_t mask = ((size_t)1 << bits) - 1;
    struct strtab_slot *slots = array_zeroed(mask + 1, sizeof *slots);
    if (!slots) return error_memory(err);
    for (size_t i = 0; table->slots && i <= mask / 2; i++) {
        if (!table->slots[i].key) continue;
        size_t at = home_of(table->slots[i].key, bits);
        while (slots[at].key) at = (at + 1) & mask;
        slots[at] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->slot_bits = bits;
    return 0;
}

static int add(struct strtab *table, struct strtab_slot *slot, uint64_t key, struct span text,
               struct error *err) {
    if (table->count == STRTAB_LIMIT)
        return error_set(err, -E2BIG, "more than 2^31 - 1 distinct ids of one sort, the limit");
    TRY(array_append(&table->bytes, text.data, text.size, err));
    uint64_t end = table->bytes.size;
    TRY(array_append(&table->ends, &end, sizeof end, err));
    *slot = (struct strtab_slot){key, (uint32_t)table->count++};
    return 0;
}

static bool holds(const struct strtab *table, const struct strtab_slot *slot, uint64_t key,
                  struct span text) {
    if (slot->key != key) return false;
    if (text.size <= SHORT_LIMIT) return true;
    struct span known = strtab_get(table, slot->number);
    return known.size == text.size && memcmp(known.data, text.data, text.size) == 0;
}

/* The slot that has the text, or else the empty one where it would go. */
static inline struct strtab_slot *search(const struct strtab *table, uint64_t key,
                                         struct span text) {
    size_t mask = ((size_t)1 << table->slot_bits) - 1, at = home_of(key, table->slot_bits);
    while (!holds(table, &table->slots[at], key, text) && table->slots[at].key)
        at = (at + 1) & mask;
    return &table->slots[at];
}

static void fetch_homes(const struct strtab *table, const struct span *texts, size_t count,
                        uint64_t *keys) {
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_of(texts[i]);
        __builtin_prefetch(&table->slots[home_of(keys[i], table->slot_bits)]);
    }
}

static int intern_group(struct strtab *table, const struct span *texts, size_t count,
                        uint32_t *numbers, struct error *err) {
    if (!table->slots || 2 * (table->count + count) > (size_t)1 << table->slot_bits)
        TRY(grow(table, err));
    uint64_t keys[GROUP];
    fetch_homes(table, texts, count, keys);
    for (size_t i = 0; i < count; i++) {
        struct strtab_slot *slot = search(table, keys[i], texts[i]);
        if (!slot->key) TRY(add(table, slot, keys[i], texts[i], err));
        numbers[i] = slot->number;
    }
    return 0;
}

int strtab_intern(struct strtab *table, const struct span *texts, size_t count, uint32_t *numbers,
                  struct error *err) {
    for (size_t at = 0; at < count; at += GROUP)
        TRY(intern_group(table, texts + at, MIN(count - at, GROUP), numbers + at, err));
    return 0;
}

void strtab_find(const struct strtab *table, const struct span *texts, size_t count,
                 uint32_t *numbers) {
    for (size_t i = 0; !table->slots && i < count; i++) numbers[i] = STRTAB_ABSENT;
    for (size_t at = 0; table->slots && at < count; at += GROUP) {
        uint64_t keys[GROUP];
        size_t size = MIN(count - at, GROUP);
        fetch_homes(table, texts + at, size, keys);
        for (size_t i = 0; i < size; i++) {
            const struct strtab_slot *slot = search(table, keys[i], texts[at + i]);
            numbers[at + i] = slot->key ? slot->number : STRTAB_ABSENT;
        }
    }
}

static struct span padded(struct span text, char room[sizeof(uint64_t)]) {
    if (text.size <= SHORT_LIMIT) text.data = memcpy(room, text.data, text.size);
    return text;
}

int strtab_intern_one(struct strtab *table, struct span text, uint32_t *number, struct error *err) {
    char room[sizeof(uint64_t)] = "";
    text = padded(text, room);
    return intern_group(table, &text, 1, number, err);
}

uint32_t strtab_find_one(const struct strtab *table, struct span text) {
    char room[sizeof(uint64_t)] = "";
    uint32_t number;
    text = padded(text, room);
    strtab_find(table, &text, 1, &number);
    return number;
}

struct span strtab_get(const struct strtab *table, size_t number) {
    const uint64_t *ends = table->ends.data;
    uint64_t start = number ? ends[number - 1] : 0;
    return (struct span){(const char *)table->bytes.data + start, ends[number] - start};
}

static int compare(const void *first, const void *second, void *table) {
    struct span a = strtab_get(table, *(const uint32_t *)first),
                b = strtab_get(table, *(const uint32_t *)second);
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

void strtab_sort(const struct strtab *table, uint32_t *numbers, size_t count) {
    qsort_r(numbers, count, sizeof *numbers, compare, (void *)table);
}

void strtab_free(struct strtab *table) {
    array_free(&table->bytes);
    array_free(&table->ends);
    free(table->slots);
    *table = (struct strtab){0};
}
