/* strtab: numbers distinct strings from 0, in order of first appearance. Not thread-safe. */
#pragma once
#include "base/array.h"

#define STRTAB_LIMIT INT32_MAX
#define STRTAB_ABSENT UINT32_MAX /* the number of a text that is not found */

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

/* The same without adding, so any number of threads may do it at once. */
void strtab_find(const struct strtab *table, const struct span *texts, size_t count,
                 uint32_t *numbers);

/* Both for one text, which may lie anywhere. */
int strtab_intern_one(struct strtab *table, struct span text, uint32_t *number, struct error *err);
uint32_t strtab_find_one(const struct strtab *table, struct span text);

/* The string lives until the table next changes. */
struct span strtab_get(const struct strtab *table, size_t number);

/* Puts numbers in the bytewise order of their strings. */
void strtab_sort(const struct strtab *table, uint32_t *numbers, size_t count);
void strtab_free(struct strtab *table);
