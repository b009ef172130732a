/* directory: the entries that describe an index file's arrays, and the fingerprint that they give.
 */
#pragma once
#include "base/hash.h"
#include "store/store.h"

/* What an array is to the dataset's fingerprint. These numbers are stored. */
enum store_role {
    /* The data itself. The array's name, its bytes and its position among such arrays all enter the
     * fingerprint, so none of them may change between releases. */
    STORE_CANONICAL,
    /* Computed from the canonical arrays, and no part of any fingerprint. */
    STORE_DERIVED,
    /* Like a canonical array, but for the separate fingerprint of the infer split. */
    STORE_INFER,
    STORE_ROLES,
};

/* The digest of the arrays that have this role, and of the name of their kind. arrays is the
 * directory's object of entries. */
struct digest directory_fingerprint(json_t *arrays, enum store_role role, const char *kind);

/* For a file from outside: checks that each entry is whole, and that the arrays follow one another
 * between the header and the directory. */
int store_check_directory(const store_t *store, struct error *err);

/* The fingerprint that the checksums of such a file give, whatever its info says. */
struct digest store_fingerprint(const store_t *store, enum store_role role, const char *kind);
