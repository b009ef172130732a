/* strtab: a string table, which numbers distinct strings from 0 in order of first appearance.
 * The table keeps its own copy of each string. Any number of threads may read a table at once, as
 * long as no thread is adding to it. */
#pragma once
#include "base/array.h"

#define STRTAB_LIMIT INT32_MAX   /* the most strings in one table */
#define STRTAB_ABSENT UINT32_MAX /* the number of a text that is not found */

/* A zeroed struct is an empty table. */
struct strtab {
    size_t count;              /* of strings */
    struct array bytes;        /* the strings in order of number, with no terminators */
    struct array ends;         /* uint64_t: the offset in bytes at which each string ends */
    struct strtab_slot *slots; /* a hash table of 2^slot_bits slots; NULL while empty */
    unsigned slot_bits;
};

/* Finds or adds each of count texts, and stores their numbers. Eight bytes must be readable at each
 * text's start, as they are for any text inside a struct array. */
int strtab_intern(struct strtab *table, const struct span *texts, size_t count, uint32_t *numbers,
                  struct error *err);

/* Like strtab_intern, but a text that the table lacks gets STRTAB_ABSENT and is not added. */
void strtab_find(const struct strtab *table, const struct span *texts, size_t count,
                 uint32_t *numbers);

/* strtab_intern and strtab_find for a single text. These do not read past the text's end. */
int strtab_intern_one(struct strtab *table, struct span text, uint32_t *number, struct error *err);
uint32_t strtab_find_one(const struct strtab *table, struct span text);

/* The string with a number below table->count. The span is valid until the table next changes. */
struct span strtab_get(const struct strtab *table, size_t number);

/* Sorts numbers into the bytewise order of their strings. */
void strtab_sort(const struct strtab *table, uint32_t *numbers, size_t count);

/* Empties the table, and keeps its memory for the next strings. */
void strtab_clear(struct strtab *table);

/* Frees the hash table, which is most of the memory. From then on no text may be found or added. */
void strtab_drop_index(struct strtab *table);

/* Frees the memory and leaves an empty table, which may be used again. */
void strtab_free(struct strtab *table);
