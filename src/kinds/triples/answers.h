/* answers: sorts a graph's triples by query, to drop the repeated ones and to write each query's
 * true answers and each triple's weight. */
#pragma once
#include "kinds/triples/graph.h"

struct duplicate_counts {
    uint64_t repeats; /* within a split; they are removed from the graph */
    uint64_t overlap; /* triples of valid and test that are also in train; they stay */
};

int answers_write(struct graph *graph, uint32_t entity_count, const struct index_job *job,
                  struct duplicate_counts *duplicates, struct error *err);
