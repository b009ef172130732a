/* test_set: the test set of test_negatives_path, whose lines are "(user,item)" and then the pair's
 * negatives, as He et al. published theirs for NCF. */
#pragma once
#include "kinds/interactions/indexing/final_ids.h"

/* All zeros is an empty one. */
struct test_set {
    struct strtab pairs;    /* struct pair, by the numbers in events; a repeated one counts once */
    struct array negatives; /* uint32_t, final ids */
    struct array ends;      /* size_t: where each pair's negatives end */
};

/* Reads the files, and makes their pairs the test rows of events and no other's. Items that only
 * they name get final ids. */
int test_set_read(struct test_set *test_set, struct events *events, struct final_ids *final_ids,
                  const struct index_job *job, struct error *err);

/* Writes the negatives of each test pair. pairs and rows are by split. */
int test_set_write(const struct test_set *test_set, const struct final_ids *final_ids,
                   struct pair *const *pairs, const uint64_t *rows, const struct index_job *job,
                   struct error *err);
void test_set_free(struct test_set *test_set);
