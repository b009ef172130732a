/* verify_answers: checks the queries, the sets of answers and the weights in an index from outside
 * against its triples. It takes up to 12 bytes of memory for each query, and a bit for each answer.
 */
#pragma once
#include "kinds/common/verifying.h"
#include "kinds/triples/triples.h"

/* The part of an index that is known to be sound. */
struct checked_graph {
    struct triples_shape shape;
    struct index_array splits[SPLIT_COUNT]; /* of struct triple; zeros if a split has none */
    uint64_t count;                         /* of the triples in all splits */
};

int verify_answers(const struct verify_job *job, const struct checked_graph *graph,
                   struct error *err);
