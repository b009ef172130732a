/* graph: the rows of a triples dataset in file order, with entities and relations numbered. */
#pragma once
#include "kinds/common/numbering.h"
#include "kinds/triples/triples.h"

/* The names and ids of the entities, or of the relations. */
struct dictionary {
    const char *noun;           /* "entity" or "relation", for messages */
    const char *map_key;        /* the config key of its map */
    bool mapped;                /* a map has filled numbering.ids */
    bool as_ids;                /* the files hold ids in place of names */
    struct numbering numbering; /* has the names, in the order of their ids */
    struct array block;         /* uint32_t: of the block that is being committed */
};

struct graph {
    struct dictionary entities, relations;
    struct array triples;       /* struct triple */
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

static inline enum split graph_split_of(const struct graph *graph, uint32_t position) {
    enum split split = SPLIT_TRAIN;
    while (position >= graph->ends[split]) split++;
    return split;
}
