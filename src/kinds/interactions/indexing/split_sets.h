/* split_sets: writes the arrays that sampling needs beside the splits' pairs: the pair sets, the
 * items' counts, and the lists of users. interactions.h describes them. */
#pragma once
#include "kinds/interactions/indexing/final_ids.h"

/* It borrows what it points to. */
struct split_sets {
    const struct index_job *job;
    const struct final_ids *final_ids;
    struct pair *const *pairs; /* of each split, by user and then by time */
    const uint64_t *rows;      /* of each split */

    /* Set by split_sets_write_for_training. */
    uint64_t saturated_users;
    uint64_t absent_items; /* those that have an id, but no row in any split */
};

/* For a split that has rows. */
int split_sets_write(const struct split_sets *sets, enum split split, struct error *err);

/* logged has struct pair of event ids. It is freed. */
int split_sets_write_logged(const struct split_sets *sets, struct array *logged, struct error *err);

int split_sets_write_for_training(struct split_sets *sets, struct error *err);
