/* graph: the rows of a triples dataset in file order, with entities and relations numbered. */
#pragma once
#include "kinds/common/numbering.h"
#include "kinds/triples/triples.h"

/* The entities, or the relations. */
struct terms {
    const char *noun, *map_key;
    bool mapped;                /* a map has filled numbering.ids */
    bool as_ids;                /* the triples hold their numbers */
    struct numbering numbering; /* its ids are their names */
    struct array block;         /* uint32_t: of the block that is being committed */
};

struct graph {
    struct terms entities, relations;
    struct array triples;
    uint32_t ends[SPLIT_COUNT]; /* where each split's triples end */
    struct source_totals totals;
};

/* Fills a zeroed graph. Call graph_free after success or failure. */
int graph_read(struct graph *graph, const struct index_job *job, struct error *err);
void graph_free_names(struct graph *graph);
void graph_free(struct graph *graph);

static inline uint32_t graph_start(const struct graph *graph, enum split split) {
    return split ? graph->ends[split - 1] : 0;
}

static inline uint32_t graph_size(const struct graph *graph) {
    return graph->ends[SPLIT_COUNT - 1];
}

static inline enum split graph_split_of(const struct graph *graph, uint32_t place) {
    enum split split = SPLIT_TRAIN;
    while (place >= graph->ends[split]) split++;
    return split;
}
