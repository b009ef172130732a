/* verify: checks an index of triples that comes from outside. */
#include <stdlib.h>

#include "kinds/common/verify_lookup.h"
#include "kinds/triples/verify_answers.h"

static int verify_shape(const struct verify_job *job, struct triples_shape *shape,
                        struct error *err) {
    uint32_t entities, relations;
    TRY(verify_named_count(job, "num_entities", "entity", &entities, err));
    TRY(verify_named_count(job, "num_relations", "relation", &relations, err));
    TRY(verify_struct(job, "triples", "shape", shape, sizeof *shape, err));
    TRY(verify_member("triples", "shape", "entities", shape->entities, entities, entities, err));
    TRY(verify_member("triples", "shape", "relations", shape->relations, relations, relations,
                      err));
    return verify_member("triples", "shape", "train_entities", shape->train_entities, 1, entities,
                         err);
}

/* Follows a counting sort. next has a zero for each relation, and one more. */
static int compare_with_sorted(const struct index_array *by_relation, const struct triple *triples,
                               uint32_t relations, uint32_t *next, struct error *err) {
    const uint32_t *positions = by_relation->items;
    for (uint32_t i = 0; i < by_relation->count; i++) next[triples[i].relation + 1]++;
    for (uint32_t relation = 0; relation < relations; relation++)
        next[relation + 1] += next[relation];
    for (uint32_t i = 0; i < by_relation->count; i++) {
        uint32_t place = next[triples[i].relation]++;
        if (positions[place] != i)
            return array_fault(by_relation, place, err, "is %" PRIu32 ", and should be %" PRIu32,
                               positions[place], i);
    }
    return 0;
}

static int verify_split(const struct verify_job *job, enum split split, struct checked_graph *graph,
                        struct error *err) {
    const char *name = split_names[split];
    const struct triples_shape *shape = &graph->shape;
    struct index_array *triples = &graph->splits[split];
    uint64_t rows;
    TRY(verify_number(info_of_split(job->info, "rows", split), 1, TRIPLES_LIMIT - graph->count,
                      &rows, err));
    TRY(verify_array(job, name, "triples", sizeof(struct triple), rows, triples, err));
    graph->count += rows;
    uint32_t last_entity = (split == SPLIT_TRAIN ? shape->train_entities : shape->entities) - 1;
    const struct word_range ranges[TRIPLE_WORDS] = {
        {0, last_entity}, {0, last_entity}, {0, shape->relations - 1}};
    TRY(verify_rows(job, triples, ranges, rows, err));

    struct index_array by_relation;
    TRY(verify_array(job, name, "by_relation", sizeof(uint32_t), rows, &by_relation, err));
    uint32_t *next = array_zeroed(shape->relations + 1UL, sizeof *next);
    if (!next) return error_memory(err);
    int rc = compare_with_sorted(&by_relation, triples->items, shape->relations, next, err);
    free(next);
    return rc;
}

int triples_verify(const store_t *store, const json_t *info, size_t threads, struct error *err) {
    struct verify_job job = verify_job_of(store, info, threads);
    TRY(verify_splits_listed(&job, "triples", err));
    struct checked_graph graph = {0};
    TRY(verify_shape(&job, &graph.shape, err));
    for (enum split split = SPLIT_TRAIN; split < SPLIT_COUNT; split++)
        if (info_rows(job.info, split)) TRY(verify_split(&job, split, &graph, err));
    return verify_answers(&job, &graph, err);
}
