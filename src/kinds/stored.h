/* stored: how lookups and pair sets, which several kinds have, are kept in an index file. */
#pragma once
#include "base/strtab.h"
#include "kinds/kind.h"

/* Writes the lookup whose entry i is the string numbered order[i], or i without an order, and
 * lists it in the info. */
int stored_write_lookup(const struct kind_indexing *job, const char *name,
                        const struct strtab *strings, const uint32_t *order, size_t count,
                        struct error *err);

/* The same for all the strings, after a NULL-terminated list of names for reserved ids. */
int stored_write_lookup_after(const struct kind_indexing *job, const char *name,
                              const char *const *reserved, const struct strtab *strings,
                              struct error *err);

struct lookup {
    size_t count;
    const uint64_t *offsets; /* [count + 1] */
    const char *bytes;
};

struct lookup stored_lookup(const store_t *store, const char *name);

/* Writes a set that is built already. */
int stored_write_pairset(const struct kind_indexing *job, const char *name,
                         const struct pairset *set, struct error *err);

/* Builds and writes the set of pairs, which are distinct and grouped by ascending row. */
int stored_build_pairset(const struct kind_indexing *job, const char *name, struct pairset shape,
                         const struct pair *pairs, size_t count, bool with_table,
                         struct error *err);

/* False if there is no such set. */
bool stored_pairset(const store_t *store, const char *name, uint32_t columns, struct pairset *set);
