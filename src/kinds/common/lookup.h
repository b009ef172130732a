/* lookup: how lookups and pair sets, which several kinds have, are kept in an index file. */
#pragma once
#include "base/strtab.h"
#include "kinds/kind.h"

/* Entry i of a lookup: one of the reserved names, and after those the string numbered order[i], or
 * i without an order. */
struct lookup_entries {
    const struct strtab *strings;
    size_t count; /* of strings */
    const uint32_t *order;
    const char *const *reserved; /* NULL-terminated, or NULL */
    size_t infer_count; /* of further ones, which belong to the infer split's fingerprint */
};

/* Writes a lookup, and lists it in the info. */
int stored_write_lookup(const struct index_job *job, const char *name,
                        struct lookup_entries entries, struct error *err);

struct lookup {
    size_t count;
    struct lookup_part {
        size_t count;
        const uint64_t *offsets; /* [count + 1] */
        const char *bytes;
    } parts[2];
};

struct lookup stored_lookup(const store_t *store, const char *name);
struct span lookup_entry(const struct lookup *lookup, size_t index);

/* Writes a set that is built already. */
int stored_write_pairset(const struct index_job *job, const char *name, const struct pairset *set,
                         struct error *err);

/* Builds and writes the set of pairs, which are distinct and grouped by ascending row. */
int stored_build_pairset(const struct index_job *job, const char *name, struct pairset shape,
                         const struct pair *pairs, size_t count, bool with_table,
                         struct error *err);

/* False if there is no such set. */
bool stored_pairset(const store_t *store, const char *name, uint32_t columns, struct pairset *set);
