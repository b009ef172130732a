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

static int intern_group(struct strtab *table, const struct span *texts, size_t count,
                        uint32_t *numbers, struct error *err) {
    if (!table->slots || 2 * (table->count + count) > (size_t)1 << table->slot_bits)
        TRY(grow(table, err));
    size_t mask = ((size_t)1 << table->slot_bits) - 1, homes[GROUP];
    uint64_t keys[GROUP];
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_of(texts[i]);
        homes[i] = home_of(keys[i], table->slot_bits);
        __builtin_prefetch(&table->slots[homes[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        size_t at = homes[i];
        while (!holds(table, &table->slots[at], keys[i], texts[i])) {
            if (!table->slots[at].key) {
                TRY(add(table, &table->slots[at], keys[i], texts[i], err));
                break;
            }
            at = (at + 1) & mask;
        }
        numbers[i] = table->slots[at].number;
    }
    return 0;
}

int strtab_intern(struct strtab *table, const struct span *texts, size_t count, uint32_t *numbers,
                  struct error *err) {
    for (size_t at = 0; at < count; at += GROUP)
        TRY(intern_group(table, texts + at, MIN(count - at, GROUP), numbers + at, err));
    return 0;
}

bool strtab_find(const struct strtab *table, struct span text, uint32_t *number) {
    if (!table->slots) return false;
    char padded[sizeof(uint64_t)] = "";
    if (text.size <= SHORT_LIMIT) text.data = memcpy(padded, text.data, text.size);
    uint64_t key = key_of(text);
    size_t mask = ((size_t)1 << table->slot_bits) - 1, at = home_of(key, table->slot_bits);
    while (table->slots[at].key && !holds(table, &table->slots[at], key, text))
        at = (at + 1) & mask;
    *number = table->slots[at].number;
    return table->slots[at].key;
}

struct span strtab_get(const struct strtab *table, size_t number) {
    const uint64_t *ends = table->ends.data;
    uint64_t start = number ? ends[number - 1] : 0;
    return (struct span){(const char *)table->bytes.data + start, ends[number] - start};
}

void strtab_free(struct strtab *table) {
    array_free(&table->bytes);
    array_free(&table->ends);
    free(table->slots);
    *table = (struct strtab){0};
}
