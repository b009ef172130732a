/* overlap: counts the records of valid and test that are also in train, by their 64-bit hashes.
 * The hashes of train wait in a scratch file, so memory grows only with the evaluation splits. */
#pragma once
#include "kinds/kind.h"

/* All zeros is empty. */
struct overlap {
    FILE *train;
    struct array held_out; /* uint64_t */
};

int overlap_add(struct overlap *overlap, const struct index_job *job, enum split split,
                const uint64_t *hashes, size_t count, struct error *err);
int overlap_count(struct overlap *overlap, uint64_t *count, struct error *err);
void overlap_free(struct overlap *overlap);

/* Warns that count rows of evaluation are also in train, unless count is 0. */
void overlap_warn(const struct index_job *job, uint64_t count);
