/* lookup: the list of names behind a dataset's ids, such as its user names, in an index file.
 *
 * A lookup NAME is two arrays: "NAME.names" has the names back to back, and "NAME.name_offsets"
 * (uint64_t) says where each starts, with one more entry for the end. Names that only the infer
 * split uses follow in a second pair of arrays, so that they stay out of the fingerprint. */
#pragma once
#include "base/strtab.h"
#include "kinds/kind.h"

/* The names to write: the reserved ones, then count strings, then infer_count more. */
struct lookup_entries {
    const struct strtab *strings;
    size_t count;
    const uint32_t *order;       /* each entry's number in strings; NULL to take them in order */
    const char *const *reserved; /* NULL-terminated, or NULL for none */
    size_t infer_count;
};

/* Writes a lookup, and lists it in the info. */
int lookup_write(const struct index_job *job, const char *name, struct lookup_entries entries,
                 struct error *err);

/* One pair of arrays. */
struct lookup_part {
    size_t count;
    const uint64_t *offsets; /* [count + 1] */
    const char *bytes;
};

/* A view of the index file, which is valid while that is open. */
struct lookup {
    size_t count; /* in both parts */
    struct lookup_part main;
    struct lookup_part infer;
};

int lookup_open(struct lookup *lookup, const store_t *store, const char *name, struct error *err);

/* The name that has this id, which is below the lookup's count. */
struct span lookup_entry(const struct lookup *lookup, size_t id);

/* Whether some id has another name in a later index than in an earlier one. Only the later one need
 * have been verified. Call it inside store_read of the earlier one. */
bool lookup_has_moved_ids(const store_t *earlier, const store_t *later, const char *name);

/* Whether two indexes have the same names in a lookup, those of infer aside. It reads no array. */
bool lookup_is_same(const store_t *first, const store_t *second, const char *name);

bool lookup_exists(const store_t *store, const char *name);
