/* splits: checks the pairs of an interactions index from outside, and their pair sets against them.
 * Each thread takes a byte of memory for each item. */
#pragma once
#include "kinds/common/verify_pairset.h"

struct checked_split {
    enum split split;
    struct index_array pairs;
    struct index_pairset distinct;
    struct index_starts starts; /* where each user's pairs start */
    struct index_array ranks;   /* zeros if there are none */
};

struct checked_splits {
    uint32_t user_count, item_count;
    bool keeps_repeats, has_ranks;
    struct checked_split splits[SPLIT_COUNT]; /* those that have rows, starting with train */
    size_t count;
};

/* Fills a zeroed struct. */
int verify_interaction_splits(const struct verify_job *job, struct checked_splits *checked,
                              struct error *err);
