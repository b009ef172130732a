/* verify_pairset: checks a pair set in an index from outside. pairset_file.h has its arrays. */
#pragma once
#include "kinds/common/verifying.h"
#include "sample/pairset.h"

/* What a set should be. */
struct pairset_form {
    const char *name;
    uint64_t rows; /* or ANY_COUNT */
    uint32_t columns;
    uint32_t least_members; /* in a row */
    bool has_table;
};

struct index_pairset {
    struct pairset set;
    struct index_starts offsets;
    struct index_array members;
};

/* Checks that each row's members ascend and are below the number of columns, and that the table has
 * just those. */
int verify_pairset(const struct verify_job *job, struct pairset_form form,
                   struct index_pairset *checked, struct error *err);
