#include "base/strtab.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

/* The hash table uses linear probing, and is kept at most half full while it is small enough to be
 * cached. A larger one is filled to three quarters, to save memory.
 *
 * A string of up to SHORT_LIMIT bytes is its own key, with its length plus one in the top byte, so
 * most ids are found without touching their text. The key of a longer string is its hash with the
 * top bit set. So the two sorts of key never collide, and no key is 0. */
struct __attribute__((packed, aligned(4))) strtab_slot {
    uint64_t key; /* 0 in an empty slot */
    uint32_t number;
};

enum {
    SHORT_LIMIT = 7,
    FIRST_SLOT_BITS = 10,
    LARGE_SLOT_BITS = 20,
    GROUP_SIZE = 64, /* texts whose slots are prefetched together, so that cache misses overlap */
};

static uint64_t key_of(struct span text) {
    if (text.size > SHORT_LIMIT) return hash64(text.data, text.size) | UINT64_C(1) << 63;
    uint64_t word;
    memcpy(&word, text.data, sizeof word);
    uint64_t text_mask = (UINT64_C(1) << 8 * text.size) - 1;
    return (word & text_mask) | (text.size + 1) << 56;
}

/* The slot where the search for a key starts. Short keys are far from random, so they are mixed. */
static size_t home_slot(uint64_t key, unsigned slot_bits) {
    key *= UINT64_C(0x9E3779B97F4A7C15);
    return ((key ^ key >> 32) * UINT64_C(0xD6E8FEB86659FD93)) >> (64 - slot_bits);
}

static size_t slot_count(const struct strtab *table) {
    return table->slots ? (size_t)1 << table->slot_bits : 0;
}

static size_t most_strings(const struct strtab *table) {
    return slot_count(table) / 4 * (table->slot_bits < LARGE_SLOT_BITS ? 2 : 3);
}

static void compute_keys_and_prefetch(const struct strtab *table, const struct span *texts,
                                      size_t count, uint64_t *keys) {
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_of(texts[i]);
        __builtin_prefetch(&table->slots[home_slot(keys[i], table->slot_bits)]);
    }
}

/* Creates the hash table, or doubles it. The new one is filled from the strings, so that the old
 * one can go before the new one's pages are touched. */
static int grow(struct strtab *table, struct error *err) {
    assert(table->slots || !table->count);
    unsigned bits = table->slots ? table->slot_bits + 1 : FIRST_SLOT_BITS;
    size_t mask = ((size_t)1 << bits) - 1;
    struct strtab_slot *slots = array_zeroed(mask + 1, sizeof *slots);
    if (!slots) return error_memory(err);
    free(table->slots);
    table->slots = slots;
    table->slot_bits = bits;
    for (size_t first = 0; first < table->count; first += GROUP_SIZE) {
        size_t count = MIN(table->count - first, GROUP_SIZE);
        struct span texts[GROUP_SIZE];
        uint64_t keys[GROUP_SIZE];
        for (size_t i = 0; i < count; i++) texts[i] = strtab_get(table, first + i);
        compute_keys_and_prefetch(table, texts, count, keys);
        for (size_t i = 0; i < count; i++) {
            size_t at = home_slot(keys[i], bits);
            while (slots[at].key) at = (at + 1) & mask;
            slots[at] = (struct strtab_slot){.key = keys[i], .number = (uint32_t)(first + i)};
        }
    }
    assert(table->count + GROUP_SIZE <= most_strings(table));
    return 0;
}

/* Gives a new text the next number, and enters it in an empty slot. */
static int add(struct strtab *table, struct strtab_slot *slot, uint64_t key, struct span text,
               struct error *err) {
    if (table->count == STRTAB_LIMIT)
        return error_set(err, -E2BIG, "more than 2^31 - 1 distinct ids of one sort, the limit");
    TRY(array_append(&table->bytes, text.data, text.size, err));
    uint64_t end = table->bytes.size;
    TRY(array_append(&table->ends, &end, sizeof end, err));
    *slot = (struct strtab_slot){.key = key, .number = (uint32_t)table->count};
    table->count++;
    return 0;
}

static bool slot_matches(const struct strtab *table, const struct strtab_slot *slot, uint64_t key,
                         struct span text) {
    if (slot->key != key) return false;
    if (text.size <= SHORT_LIMIT) return true;
    struct span stored = strtab_get(table, slot->number);
    return stored.size == text.size && memcmp(stored.data, text.data, text.size) == 0;
}

/* The slot that has the text, or else the empty slot where the text would go. */
static inline struct strtab_slot *find_slot(const struct strtab *table, uint64_t key,
                                            struct span text) {
    size_t mask = ((size_t)1 << table->slot_bits) - 1;
    size_t at = home_slot(key, table->slot_bits);
    while (!slot_matches(table, &table->slots[at], key, text) && table->slots[at].key)
        at = (at + 1) & mask;
    return &table->slots[at];
}

/* strtab_intern for up to GROUP_SIZE texts. */
static int intern_group(struct strtab *table, const struct span *texts, size_t count,
                        uint32_t *numbers, struct error *err) {
    /* Grow as if every text were new, so that the prefetched slots do not move. */
    if (table->count + count > most_strings(table)) TRY(grow(table, err));
    uint64_t keys[GROUP_SIZE];
    compute_keys_and_prefetch(table, texts, count, keys);
    for (size_t i = 0; i < count; i++) {
        struct strtab_slot *slot = find_slot(table, keys[i], texts[i]);
        if (!slot->key) TRY(add(table, slot, keys[i], texts[i], err));
        numbers[i] = slot->number;
    }
    return 0;
}

int strtab_intern(struct strtab *table, const struct span *texts, size_t count, uint32_t *numbers,
                  struct error *err) {
    for (size_t at = 0; at < count; at += GROUP_SIZE)
        TRY(intern_group(table, texts + at, MIN(count - at, GROUP_SIZE), numbers + at, err));
    return 0;
}

void strtab_find(const struct strtab *table, const struct span *texts, size_t count,
                 uint32_t *numbers) {
    if (!table->slots) {
        assert(!table->count);
        for (size_t i = 0; i < count; i++) numbers[i] = STRTAB_ABSENT;
        return;
    }
    for (size_t at = 0; at < count; at += GROUP_SIZE) {
        uint64_t keys[GROUP_SIZE];
        size_t size = MIN(count - at, GROUP_SIZE);
        compute_keys_and_prefetch(table, texts + at, size, keys);
        for (size_t i = 0; i < size; i++) {
            const struct strtab_slot *slot = find_slot(table, keys[i], texts[at + i]);
            numbers[at + i] = slot->key ? slot->number : STRTAB_ABSENT;
        }
    }
}

/* Moves a short text into buffer, where key_of can load a whole word from it. */
static struct span pad_to_word(struct span text, char buffer[sizeof(uint64_t)]) {
    if (text.size > SHORT_LIMIT) return text;
    memcpy(buffer, text.data, text.size);
    return (struct span){buffer, text.size};
}

int strtab_intern_one(struct strtab *table, struct span text, uint32_t *number, struct error *err) {
    char buffer[sizeof(uint64_t)] = "";
    text = pad_to_word(text, buffer);
    return intern_group(table, &text, 1, number, err);
}

uint32_t strtab_find_one(const struct strtab *table, struct span text) {
    char buffer[sizeof(uint64_t)] = "";
    text = pad_to_word(text, buffer);
    uint32_t number;
    strtab_find(table, &text, 1, &number);
    return number;
}

struct span strtab_get(const struct strtab *table, size_t number) {
    const uint64_t *ends = table->ends.data;
    uint64_t start = number ? ends[number - 1] : 0;
    return (struct span){(const char *)table->bytes.data + start, ends[number] - start};
}

static int compare_strings(const void *first, const void *second, void *table) {
    struct span a = strtab_get(table, *(const uint32_t *)first);
    struct span b = strtab_get(table, *(const uint32_t *)second);
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    if (order != 0) return order;
    return (a.size > b.size) - (a.size < b.size);
}

void strtab_sort(const struct strtab *table, uint32_t *numbers, size_t count) {
    qsort_r(numbers, count, sizeof *numbers, compare_strings, (void *)table);
}

void strtab_clear(struct strtab *table) {
    table->count = 0;
    table->bytes.size = 0;
    table->ends.size = 0;
    if (table->slots) memset(table->slots, 0, slot_count(table) * sizeof *table->slots);
}

void strtab_drop_index(struct strtab *table) {
    free(table->slots);
    table->slots = NULL;
}

void strtab_free(struct strtab *table) {
    array_free(&table->bytes);
    array_free(&table->ends);
    free(table->slots);
    *table = (struct strtab){0};
}
