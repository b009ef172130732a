/* verify_lookup: checks the lookups of an index from outside. lookup.h describes their arrays. */
#pragma once
#include "kinds/common/verifying.h"

/* Checks the offsets and the names of one lookup. */
int verify_lookup(const struct verify_job *job, const char *name, struct error *err);

/* Checks that the info lists a lookup, and that this has from least to most names. */
int verify_lookup_size(const struct verify_job *job, const char *name, uint64_t least,
                       uint64_t most, struct error *err);

/* Reads a field of the info that counts some ids, each of which has a name in the lookup. */
int verify_named_count(const struct verify_job *job, const char *field, const char *lookup,
                       uint32_t *count, struct error *err);
