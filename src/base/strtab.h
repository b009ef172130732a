/* strtab: numbers distinct strings from 0, in order of first appearance. Not thread-safe. */
#pragma once
#include "base/array.h"

#define STRTAB_LIMIT INT32_MAX

/* All zeros is an empty table. */
struct strtab {
    size_t count;
    struct array bytes; /* the strings, back to back */
    struct array ends;  /* uint64_t: where each string ends in bytes */
    struct strtab_slot *slots;
    unsigned slot_bits;
};

/* Finds or adds each text and stores its number. Eight bytes must be readable at each text's start,
 * as they are for any text inside a struct array. */
int strtab_intern(struct strtab *table, const struct span *texts, size_t count, uint32_t *numbers,
                  struct error *err);

/* False if the table does not have it. Any number of threads may look while none adds. */
bool strtab_find(const struct strtab *table, struct span text, uint32_t *number);

/* The string lives until the table next changes. */
struct span strtab_get(const struct strtab *table, size_t number);
void strtab_free(struct strtab *table);
